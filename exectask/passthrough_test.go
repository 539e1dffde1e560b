//go:build unix

package exectask_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/exectask"
	"github.com/weirqueue/weir/weirtest"
)

func TestPassthroughIsWholeAndUnmixed(t *testing.T) {
	t.Parallel()
	var out bytes.Buffer
	q := newQueue(t, exectask.Passthrough(&out))
	var want []string
	for i, size := range []int{1, 70_000, 3_000_000, 300_000, 262_144, 5} {
		enqueue(t, q.Queue, shell("", fmt.Sprintf(`head -c %d /dev/zero | tr '\0' %d; echo`, size, i)))
		want = append(want, strings.Repeat(strconv.Itoa(i), size))
	}
	enqueue(t, q.Queue, shell("", "echo failed; exit 1"))
	q.DrainAll()
	if got := slices.Sorted(strings.FieldsSeq(out.String())); !slices.Equal(got, want) {
		t.Errorf("got %d pieces in %d bytes", len(got), out.Len())
	}
}

func TestLostOutputIsNoSuccess(t *testing.T) {
	t.Parallel()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	r.Close()
	defer w.Close()
	got := weirtest.Run(newQueue(t, exectask.Passthrough(w)), command, shell("", "echo a"), weir.MaxRetries(3))
	if got.State != weir.DeadLettered || got.Attempts != 1 || !strings.Contains(got.Error, "broken pipe") {
		t.Errorf("%s after %d attempts: %s", got.State, got.Attempts, got.Error)
	}
}
