package taskfile

import (
	"math"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/exectask"
	"github.com/weirqueue/weir/httptask"
	"github.com/weirqueue/weir/internal/strictjson"
)

// written is a spec in which a timeout of zero differs from none.
type written struct {
	weir.Spec
	TimeoutMs *int64 `json:"timeoutMs"`
}

// Decode reads and checks one task. It leaves the payload's size to the queue.
// An error about a field is a [*weir.InvalidError].
func Decode(data []byte) (weir.Spec, error) { return decode(data, math.MaxInt) }

func decode(data []byte, maxPayload int) (weir.Spec, error) {
	w, err := strictjson.Decode[written](data, "")
	if err != nil {
		return weir.Spec{}, err
	}
	spec := w.Spec
	if w.TimeoutMs != nil {
		if spec.TimeoutMs = *w.TimeoutMs; spec.TimeoutMs <= 0 {
			return spec, &weir.InvalidError{Field: "timeoutMs", Problem: "must be at least 1; leave it out for the default"}
		}
	}
	if err := spec.Normalize(maxPayload); err != nil {
		return spec, err
	}
	switch spec.Type {
	case exectask.Type:
		_, err = exectask.Parse(spec.Payload)
	case httptask.Type:
		_, err = httptask.Parse(spec.Payload)
	}
	return spec, err
}
