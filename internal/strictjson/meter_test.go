package strictjson

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

// measure returns the last measure of each field, fed a byte at a time.
func measure(t *testing.T, depth int, text []byte) map[string]Field {
	fields := map[string]Field{}
	m := Meter{Depth: depth, Check: func(f *Field) error {
		fields[f.Name] = *f
		return nil
	}}
	for piece := range slices.Chunk(text, 1) {
		if err := m.Measure(piece); err != nil {
			t.Fatal(err)
		}
	}
	return fields
}

func TestAMeterMeasuresFieldsAtItsDepth(t *testing.T) {
	const object = `{"a": [1, [2,3], "x,\"]"], "\u0062":{"c":1}}`
	for depth, text := range map[int]string{1: "[" + object + "]", 2: `{"task":` + object + "}"} {
		fields := measure(t, depth, []byte(text))
		if got, want := fields["a"], (Field{Name: "a", Size: 17, Space: 3, Commas: 2, ItemSize: 8}); got != want {
			t.Errorf("%s: got %+v, want %+v", text, got, want)
		}
		if _, nested := fields["c"]; nested || fields["b"].Size != 7 {
			t.Errorf("%s: got %+v", text, fields)
		}
	}
}

// FuzzMeter checks that a meter never refuses a payload that would fit.
func FuzzMeter(f *testing.F) {
	f.Add([]byte(` {"a\\": [1, " ", {"b:": "\"}"}]}`))
	f.Fuzz(func(t *testing.T, value []byte) {
		compact := jsontext.Value(bytes.Clone(value))
		if !json.Valid(value) || compact.Compact() != nil {
			return
		}
		text := slices.Concat([]byte(`{"id":1,"payload":`), value, []byte(`,"type":"a"}`))
		if got := measure(t, 1, text)["payload"].Size; got != len(compact) {
			t.Errorf("%s measures %d, not %d", value, got, len(compact))
		}
	})
}
