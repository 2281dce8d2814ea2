package main

import (
	"context"
	"io"
	"net/http"
	"os/exec"
)

const roleFloor = "floor"

// startFloor starts an echo that stores nothing: the most that the machine and the callers allow.
func startFloor(ctx context.Context, r *rig) (engine, error) {
	addresses, err := freeAddresses(1)
	if err != nil {
		return engine{}, err
	}
	server, err := r.start(serverCPU, exec.Command("/proc/self/exe", addresses[0]), roleVariable+"="+roleFloor)
	if err != nil {
		return engine{}, err
	}
	echo := echoEndpoint(addresses[0], "/")
	return engine{connect: echo.connect}, server.await(ctx, echo.tryJob)
}

func serveFloor(address string) error {
	return http.ListenAndServe(address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The caller checks the reply, so it sees either failure.
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body)
	}))
}
