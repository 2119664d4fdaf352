package main

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var groupVersion = schema.GroupVersion{Group: "bench.example.com", Version: "v1"}

func addKinds(scheme *runtime.Scheme) {
	scheme.AddKnownTypes(groupVersion, &Widget{}, &WidgetList{}, &Site{}, &SiteList{})
	metav1.AddToGroupVersion(scheme, groupVersion)
}

type Route struct {
	Host string `json:"host"`
	Path string `json:"path"`
	Port int32  `json:"port"`
	TLS  bool   `json:"tls"`
}

type Variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		Image    string              `json:"image"`
		Replicas int32               `json:"replicas"`
		Env      []Variable          `json:"env"`
		Routes   []Route             `json:"routes"`
		Limits   corev1.ResourceList `json:"limits"`
		Settings map[string]string   `json:"settings"`
	} `json:"spec"`
	Status struct {
		Phase              string             `json:"phase,omitempty"`
		Endpoints          []string           `json:"endpoints,omitempty"`
		ObservedGeneration int64              `json:"observedGeneration,omitempty"`
		Conditions         []metav1.Condition `json:"conditions,omitempty"`
	} `json:"status"`
}

func (in *Widget) DeepCopyObject() runtime.Object {
	out := *in
	in.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	out.Spec.Env = slices.Clone(in.Spec.Env)
	out.Spec.Routes = slices.Clone(in.Spec.Routes)
	out.Spec.Limits = in.Spec.Limits.DeepCopy()
	out.Spec.Settings = maps.Clone(in.Spec.Settings)
	out.Status.Endpoints = slices.Clone(in.Status.Endpoints)
	out.Status.Conditions = slices.Clone(in.Status.Conditions)
	return &out
}

type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Widget `json:"items"`
}

func (in *WidgetList) DeepCopyObject() runtime.Object {
	return &WidgetList{in.TypeMeta, *in.ListMeta.DeepCopy(), copyItems(in.Items)}
}

type Site struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		Image    string `json:"image"`
		Replicas int32  `json:"replicas"`
	} `json:"spec"`
	Status struct {
		Address string `json:"address,omitempty"`
	} `json:"status"`
}

func (in *Site) DeepCopyObject() runtime.Object {
	out := *in
	in.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	return &out
}

type SiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Site `json:"items"`
}

func (in *SiteList) DeepCopyObject() runtime.Object {
	return &SiteList{in.TypeMeta, *in.ListMeta.DeepCopy(), copyItems(in.Items)}
}

func copyItems[T any, P interface {
	*T
	runtime.Object
}](items []T) []T {
	out := make([]T, len(items))
	for i := range items {
		out[i] = *P(&items[i]).DeepCopyObject().(P)
	}
	return out
}
