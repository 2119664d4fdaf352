package main

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func setupRead(manager ctrl.Manager, args []string) error {
	switch args[0] {
	case "pods":
		return read(manager, &corev1.Pod{}, func(pod *corev1.Pod) string { return pod.Spec.NodeName })
	case "widgets":
		return read(manager, &Widget{}, func(widget *Widget) string { return widget.Spec.Image })
	default:
		return read(manager, &Site{}, func(site *Site) string { return site.Spec.Image })
	}
}

func read[T client.Object](manager ctrl.Manager, kind T, field func(T) string) error {
	reconciled := progress()
	return ctrl.NewControllerManagedBy(manager).For(kind).Complete(
		reconcile.AsReconciler(manager.GetClient(), reconcilerFunc[T](func(_ context.Context, object T) error {
			if field(object) == "" {
				return errors.New("the field is empty")
			}
			reconciled()
			return nil
		})))
}

type reconcilerFunc[T client.Object] func(context.Context, T) error

func (f reconcilerFunc[T]) Reconcile(ctx context.Context, object T) (ctrl.Result, error) {
	return ctrl.Result{}, f(ctx, object)
}
