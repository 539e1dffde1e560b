package weir_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/weirqueue/weir"
)

// A Remote serves workers over a protocol of your own. For HTTP, use package httpapi.
func ExampleRemote() {
	ctx := context.Background()
	q, done := scratchQueue()
	defer done()
	receipt, err := q.Enqueue(ctx, weir.Spec{Type: "greet", Payload: json.RawMessage(`"Ada"`)})
	must(err)

	remote := weir.NewRemote(q)
	leases, err := remote.Claim(ctx, weir.Claim{Worker: "w1", Types: []string{"greet"}, Wait: time.Minute})
	must(err)
	lease, err := remote.Heartbeat(ctx, leases[0].Token)
	must(err)
	must(lease.AppendLog(ctx, weir.Stdout, fmt.Sprintf("greeting %s\n", lease.Payload())))
	settled := remote.Settle(ctx, weir.Settlement{Token: lease.Token})[0]
	must(settled.Err)
	must(remote.Shutdown(ctx))

	must(q.WriteLogs(ctx, os.Stdout, receipt.ID, weir.LogOptions{}))
	fmt.Println(settled.State)
	// Output:
	// greeting "Ada"
	// succeeded
}
