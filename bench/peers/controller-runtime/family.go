package main

import (
	"context"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// setupFamily gives each Site three children, in either of the two ways that controller-runtime offers.
func setupFamily(manager ctrl.Manager, args []string) error {
	write := applyChildren
	if args[0] == "create-or-update" {
		write = createOrUpdateChildren
	}
	c, reconciled := manager.GetClient(), progress()
	var seen sync.Map
	return ctrl.NewControllerManagedBy(manager).For(&Site{}).
		Owns(&corev1.ConfigMap{}).Owns(&corev1.Service{}).Owns(&appsv1.Deployment{}).
		Complete(reconcile.AsReconciler(c, reconcilerFunc[*Site](func(ctx context.Context, site *Site) error {
			if err := write(ctx, c, site); err != nil {
				return err
			}
			if address := site.Name + "." + site.Namespace; site.Status.Address != address {
				patch := client.MergeFrom(site.DeepCopyObject().(*Site))
				site.Status.Address = address
				if err := c.Status().Patch(ctx, site, patch); err != nil {
					return err
				}
			}
			if _, again := seen.LoadOrStore(site.UID, nil); !again {
				reconciled()
			}
			return nil
		})))
}

func applyChildren(ctx context.Context, c client.Client, site *Site) error {
	labels := map[string]string{"app": site.Name}
	owner := metaac.OwnerReference().WithAPIVersion(groupVersion.String()).WithKind("Site").
		WithName(site.Name).WithUID(site.UID).WithController(true).WithBlockOwnerDeletion(true)
	for _, child := range []runtime.ApplyConfiguration{
		coreac.ConfigMap(site.Name, site.Namespace).WithOwnerReferences(owner).
			WithData(map[string]string{"image": site.Spec.Image}),
		coreac.Service(site.Name, site.Namespace).WithOwnerReferences(owner).
			WithSpec(coreac.ServiceSpec().WithClusterIP("None").WithSelector(labels).
				WithPorts(coreac.ServicePort().WithPort(80))),
		appsac.Deployment(site.Name, site.Namespace).WithOwnerReferences(owner).
			WithSpec(appsac.DeploymentSpec().WithReplicas(site.Spec.Replicas).
				WithSelector(metaac.LabelSelector().WithMatchLabels(labels)).
				WithTemplate(coreac.PodTemplateSpec().WithLabels(labels).
					WithSpec(coreac.PodSpec().WithContainers(coreac.Container().WithName("web").WithImage(site.Spec.Image))))),
	} {
		if err := c.Apply(ctx, child, client.FieldOwner("bench"), client.ForceOwnership); err != nil {
			return err
		}
	}
	return nil
}

// createOrUpdateChildren edits around the server's defaults, so that a converged child causes no write.
func createOrUpdateChildren(ctx context.Context, c client.Client, site *Site) error {
	labels := map[string]string{"app": site.Name}
	meta := metav1.ObjectMeta{Name: site.Name, Namespace: site.Namespace}
	config, service, deployment := &corev1.ConfigMap{ObjectMeta: meta}, &corev1.Service{ObjectMeta: meta}, &appsv1.Deployment{ObjectMeta: meta}
	for _, child := range []struct {
		object client.Object
		edit   func()
	}{
		{config, func() { config.Data = map[string]string{"image": site.Spec.Image} }},
		{service, func() {
			service.Spec.ClusterIP, service.Spec.Selector = "None", labels
			first(&service.Spec.Ports).Port = 80
		}},
		{deployment, func() {
			deployment.Spec.Replicas = &site.Spec.Replicas
			deployment.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
			deployment.Spec.Template.Labels = labels
			container := first(&deployment.Spec.Template.Spec.Containers)
			container.Name, container.Image = "web", site.Spec.Image
		}},
	} {
		if _, err := ctrl.CreateOrUpdate(ctx, c, child.object, func() error {
			child.edit()
			return ctrl.SetControllerReference(site, child.object, c.Scheme())
		}); err != nil {
			return err
		}
	}
	return nil
}

// first returns the first item of a list, adding one to an empty list.
func first[T any](list *[]T) *T {
	if len(*list) == 0 {
		*list = make([]T, 1)
	}
	return &(*list)[0]
}
