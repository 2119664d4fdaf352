package main

import (
	"context"
	"errors"
	"fmt"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

func setupAdmit(manager ctrl.Manager, _ []string) error {
	fmt.Println("path /validate")
	return ctrl.NewWebhookManagedBy(manager, &Widget{}).WithValidator(replicaLimit{}).WithValidatorCustomPath("/validate").Complete()
}

type replicaLimit struct{}

func (replicaLimit) ValidateCreate(_ context.Context, widget *Widget) (admission.Warnings, error) {
	if widget.Spec.Replicas > 100 {
		return nil, errors.New("too many replicas")
	}
	return nil, nil
}

func (v replicaLimit) ValidateUpdate(ctx context.Context, _, widget *Widget) (admission.Warnings, error) {
	return v.ValidateCreate(ctx, widget)
}

func (replicaLimit) ValidateDelete(context.Context, *Widget) (admission.Warnings, error) {
	return nil, nil
}
