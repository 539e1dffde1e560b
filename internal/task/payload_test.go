package task

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

func FuzzAdoptingIsCompacting(f *testing.F) {
	for _, seed := range []string{
		`{"a": [1, 9007199254740993], "a": "<é>"}`, `null`, `"\ud800"`, "\"\xff\"", `"` + strings.Repeat("x", 300) + `"`,
		strings.Repeat("[", MaxNesting+1) + strings.Repeat("]", MaxNesting+1),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		const limit = 250
		written, err := json.Marshal(json.RawMessage(raw))
		if err != nil {
			return
		}
		want, wantErr := CompactJSON(written, limit)
		if got, err := AdoptJSON(written, limit); !bytes.Equal(got, want) || (err == nil) != (wantErr == nil) {
			t.Errorf("%q: got %q, %v; want %q, %v", written, got, err, want, wantErr)
		}
	})
}
