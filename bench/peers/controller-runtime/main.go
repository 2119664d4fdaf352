// The benchmark's operators on controller-runtime. bench/README.md gives the arguments and the output.
package main

import (
	"fmt"
	"os"
	"strconv"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

func main() {
	ctrl.SetLogger(zap.New())
	program, args := os.Args[1], os.Args[2:]
	if program == "queue" {
		timeQueue(must(strconv.Atoi(args[0])), must(strconv.Atoi(args[1])))
		return
	}
	setups := map[string]func(ctrl.Manager, []string) error{"read": setupRead, "family": setupFamily, "admit": setupAdmit}
	var server webhook.Server
	if program == "admit" {
		server = webhook.NewServer(webhook.Options{Host: "127.0.0.1", Port: must(strconv.Atoi(args[0])), CertDir: args[1]})
	}
	manager := newManager(server)
	check(setups[program](manager, args))
	check(manager.Start(ctrl.SetupSignalHandler()))
}

func newManager(server webhook.Server) ctrl.Manager {
	scheme := runtime.NewScheme()
	check(clientgoscheme.AddToScheme(scheme))
	addKinds(scheme)
	// What ctrl.GetConfig gives in a Pod, where it also turns the client's rate limit off.
	connection := &rest.Config{
		Host:            os.Getenv("BENCH_SERVER"),
		BearerTokenFile: os.Getenv("BENCH_TOKEN_FILE"),
		TLSClientConfig: rest.TLSClientConfig{CAFile: os.Getenv("BENCH_CA_FILE")},
		QPS:             -1,
	}
	return must(ctrl.NewManager(connection, ctrl.Options{
		Scheme:        scheme,
		Cache:         cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		Controller:    config.Controller{MaxConcurrentReconciles: 16},
		Metrics:       metricsserver.Options{BindAddress: "127.0.0.1:" + os.Getenv("BENCH_PORT")},
		WebhookServer: server,
	}))
}

// progress returns the function to call once per unit of work.
func progress() func() {
	every := must(strconv.ParseInt(os.Getenv("BENCH_REPORT_EVERY"), 10, 64))
	var count atomic.Int64
	return func() {
		if n := count.Add(1); n%every == 0 {
			fmt.Println("reconciled", n)
		}
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
