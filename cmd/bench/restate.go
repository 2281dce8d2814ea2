package main

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"sync/atomic"

	restate "github.com/restatedev/sdk-go"
	"github.com/restatedev/sdk-go/server"
)

// startRestate gives it one partition, which on few cores is faster than its default of 24.
func startRestate(ctx context.Context, r *rig) (engine, error) {
	if err := checkIsolated(); err != nil {
		return engine{}, fmt.Errorf("it calls out at every start, so it runs only in a network namespace with loopback alone, which takes root: %w", err)
	}
	program, err := findProgram(r.restate)
	if err != nil {
		return engine{}, fmt.Errorf("give its server with -restate: %w", err)
	}
	steps := new(atomic.Int64)
	service, err := r.serveRestateService(steps)
	if err != nil {
		return engine{}, err
	}
	addresses, err := freeAddresses(3)
	if err != nil {
		return engine{}, err
	}
	node, admin, ingress := addresses[0], addresses[1], addresses[2]
	// By default it binds every interface, sends telemetry, and looks for a routable address to advertise.
	restateServer, err := r.start(serverCPU,
		exec.Command(program, "--no-logo", "--base-dir", r.dir, "--node-name", "bench", "--log-filter", "warn",
			"--listen-mode", "tcp", "--bind-ip", "127.0.0.1", "--advertised-host", "127.0.0.1",
			"--bind-address", node, "--advertised-address", "http://"+node, "--default-num-partitions", "1"),
		"RESTATE_DISABLE_TELEMETRY=true",
		"RESTATE_ADMIN__BIND_ADDRESS="+admin, "RESTATE_ADMIN__ADVERTISED_ADDRESS=http://"+admin,
		"RESTATE_INGRESS__BIND_ADDRESS="+ingress, "RESTATE_INGRESS__ADVERTISED_ADDRESS=http://"+ingress)
	if err != nil {
		return engine{}, err
	}
	err = restateServer.await(ctx, func(ctx context.Context) error {
		header := http.Header{"Content-Type": {"application/json"}}
		_, err := fetch(ctx, http.MethodPost, "http://"+admin+"/deployments", header, `{"uri":"`+service+`"}`)
		return err
	})
	if err != nil {
		return engine{}, err
	}
	echo := echoEndpoint(ingress, "/Bench/echo")
	err = restateServer.await(ctx, echo.tryJob)
	steps.Store(0)
	return engine{connect: echo.connect, steps: steps}, err
}

// serveRestateService serves the code that Restate calls, and returns its URL.
func (r *rig) serveRestateService(steps *atomic.Int64) (string, error) {
	echo := func(ctx restate.Context, text string) (string, error) {
		return restate.Run(ctx, func(restate.RunContext) (string, error) {
			steps.Add(1)
			return text, nil
		})
	}
	handler, err := server.NewRestate().WithLogger(warningsOnly(), true).
		Bind(restate.NewService("Bench").Handler("echo", restate.NewServiceHandler(echo))).Handler()
	if err != nil {
		return "", err
	}
	protocols := new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	return r.serve(&http.Server{Handler: handler, Protocols: protocols})
}
