package enqueue

import (
	"crypto/sha256"
	"fmt"

	"github.com/weirqueue/weir/internal/task"
)

func knownByPayload(t *task.Task) bool { return t.Name == "" && t.Extras.IdempotencyKey == "" }

// A content is the start of a digest of what tells a child from its siblings.
type content [12]byte

// contentOf leaves out times and limits, which may differ from one attempt to the next.
func contentOf(t *task.Task, scope string) content {
	e := &t.Extras
	text := fmt.Appendf(nil, "%q %q %q %q", scope, t.Lane.Type, t.Name, e.IdempotencyKey)
	if knownByPayload(t) {
		text = fmt.Appendf(text, " %q %q %q %x", t.Lane.Tenant, e.OrderingKey, e.UniqueKey, task.PayloadDigest(t.Payload))
	}
	sum := sha256.Sum256(text)
	return content(sum[:])
}

// repeats numbers the children that have the same content.
type repeats map[content]numbers

type numbers struct {
	taken int
	free  []int // given back by enqueues that failed
}

func (r repeats) take(c content) (number int) {
	n := r[c]
	if last := len(n.free) - 1; last >= 0 {
		number, n.free = n.free[last], n.free[:last]
	} else {
		n.taken++
		number = n.taken
	}
	r[c] = n
	return number
}

func (r repeats) giveBack(c content, number int) {
	n := r[c]
	n.free = append(n.free, number)
	r[c] = n
}
