package task

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Limits on what can be enqueued.
const (
	DefaultMaxPayload = 1 << 20
	LargestPayload    = 32 << 20 // a SQLite connection has 256 MiB, and holds a few copies of a value
	MaxNesting        = 100
	MaxIDLength       = 255
	MaxKeyLength      = 1000
	MaxNameLength     = 255 // of a type, queue, dependency or tenant
	MaxPredecessors   = 1_000_000
	MaxRetriesLimit   = 1_000_000_000
)

// AnyPayload lets through what JSON allows and Weir has no reason to judge.
var AnyPayload = jsontext.AllowDuplicateNames(true)

// A Compactor is [CompactJSON] or [AdoptJSON].
type Compactor func(data []byte, maxSize int) ([]byte, error)

// CompactJSON checks a payload or a result, and returns a copy without
// insignificant space. Nothing, and null, come back as nil.
func CompactJSON(data []byte, maxSize int) ([]byte, error) {
	if len(data) == 0 {
		return nil, nil
	}
	v := jsontext.Value(bytes.Clone(data))
	if err := v.Compact(jsontext.AllowInvalidUTF8(false)); err != nil {
		return nil, fmt.Errorf("is not JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	return withinLimits(v, maxSize)
}

// AdoptJSON is [CompactJSON] for what encoding/json has just written. That is compact
// and no one else's, and can be wrong only in the text of a value that wrote itself.
func AdoptJSON(data []byte, maxSize int) ([]byte, error) {
	if !utf8.Valid(data) || bytes.Contains(data, []byte(`\u`)) {
		return CompactJSON(data, maxSize)
	}
	return withinLimits(data, maxSize)
}

func withinLimits(v jsontext.Value, maxSize int) ([]byte, error) {
	switch {
	case len(v) > maxSize:
		return nil, fmt.Errorf("is %d bytes, over the limit of %d", len(v), maxSize)
	case tooDeep(v):
		return nil, fmt.Errorf("is nested more than %d deep", MaxNesting)
	case v.Kind() == 'n':
		return nil, nil
	}
	return v, nil
}

func tooDeep(v jsontext.Value) bool {
	if bytes.Count(v, []byte("["))+bytes.Count(v, []byte("{")) <= MaxNesting {
		return false
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(v), AnyPayload)
	for dec.StackDepth() <= MaxNesting {
		if _, err := dec.ReadToken(); err != nil {
			return false
		}
	}
	return true
}
