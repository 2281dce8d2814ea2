package conformance_test

import (
	"context"
	"fmt"
	"log"

	"github.com/holdfast/holdfast/conformance"
)

// This is what "holdfast conform" does. In a test, use t.Context, t.Log and t.Fatal.
func ExampleRun() {
	report, err := conformance.Run(context.Background(), conformance.Options{
		Command: []string{"python3", "example/server.py"},
		Product: "The example server",
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(report.Summary())
	if err := report.WriteFiles("out"); err != nil {
		log.Fatal(err)
	}
	const allowPartial = false
	if err := report.Check(allowPartial); err != nil {
		log.Fatal(err)
	}
}
