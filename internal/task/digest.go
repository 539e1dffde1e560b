package task

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weirqueue/weir/internal/lists"
)

// A Digest stands for content.
type Digest [sha256.Size]byte

// Short is the part of the digest that is stored with a key.
func (d Digest) Short() int64 { return int64(binary.BigEndian.Uint64(d[:])) }

// PayloadDigest is the same for payloads that differ only in how they are written.
func PayloadDigest(payload []byte) Digest { return sha256.Sum256(canonical(payload)) }

// SpecDigest is the same for specs that ask for the same task, whatever their ids.
// Take it before defaults are filled in, so that it outlasts a change of settings.
func SpecDigest(s *Spec) Digest {
	buf := append(canonical(s.Payload), 0)
	texts := []string{s.Type, cmp.Or(s.Queue, DefaultQueue), s.IdempotencyKey, s.UniqueKey, s.Dependency, s.Tenant, s.OrderingKey}
	for _, text := range append(texts, s.After...) {
		buf = append(append(buf, text...), 0)
	}
	defaults := Defaults(s.Type)
	for _, n := range [...]int64{
		int64(*cmp.Or(s.MaxRetries, defaults.MaxRetries)), cmp.Or(s.TimeoutMs, defaults.TimeoutMs),
		int64(*cmp.Or(s.Priority, defaults.Priority)), s.DelayMs, s.RunAt.UnixMicro(), s.Deadline.UnixMicro(), int64(s.DeadlineIn),
	} {
		buf = binary.AppendVarint(buf, n)
	}
	if s.RetryOnlyIfNoEffect {
		buf = append(buf, "retryOnlyIfNoEffect"...)
	}
	if s.RunAlways {
		buf = append(buf, 1)
	}
	if s.Cost != 0 && s.Cost != 1 {
		buf = binary.BigEndian.AppendUint64(append(buf, "cost"...), math.Float64bits(s.Cost))
	}
	if s.AfterSignal != "" {
		buf = append(buf, "\x01"+s.AfterSignal...)
	}
	if len(s.Tags) > 0 {
		buf = append(buf, "\x00"+strings.Join(lists.Unique(s.Tags), "\x00")...)
	}
	return sha256.Sum256(buf)
}

// canonical keeps numbers as written: RFC 8785 would round the large ones.
func canonical(payload []byte) []byte {
	v := jsontext.Value(slices.Clone(payload))
	if err := v.Format(AnyPayload, jsontext.ReorderRawObjects(true)); err != nil {
		return nil // an empty payload; others have been checked
	}
	return v
}
