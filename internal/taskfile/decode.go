package taskfile

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/exectask"
	"github.com/weirqueue/weir/httptask"
	"github.com/weirqueue/weir/internal/strictjson"
	"github.com/weirqueue/weir/internal/task"
)

// written is a spec in which a timeout of zero differs from none.
type written struct {
	weir.Spec
	TimeoutMs *int64 `json:"timeoutMs"`
}

// Decode reads and checks one task. An error about a field is a [*weir.InvalidError].
func Decode(data []byte, maxPayload int) (weir.Spec, error) {
	if err := checkBulk(data, maxPayload); err != nil {
		return weir.Spec{}, err
	}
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

// checkBulk refuses a long task by counting, without keeping, what is in it:
// decoded, short values take many times their length in memory.
func checkBulk(data []byte, maxPayload int) error {
	if len(data) < 2*task.MaxParents {
		return nil
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(data), task.AnyPayload)
	var field string
	var tokens int
	for token, err := dec.ReadToken(); err == nil; token, err = dec.ReadToken() {
		if dec.StackDepth() == 1 {
			field, tokens = token.String(), 0 // the last before a nested value is its name
			continue
		}
		switch tokens++; {
		case field == "after" && tokens > 1+task.MaxParents:
			return &weir.InvalidError{Field: field, Problem: fmt.Sprintf("has more than %d ids", task.MaxParents)}
		case field == "payload" && tokens > maxPayload: // each is a byte or more
			return &weir.InvalidError{Field: field, Problem: fmt.Sprintf("is over the limit of %d bytes", maxPayload)}
		}
	}
	return nil // decoding finds what else is wrong
}
