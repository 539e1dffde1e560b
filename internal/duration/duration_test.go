package duration

import (
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"500ms": 500 * time.Millisecond, "0": 0, "7d": 7 * Day, "1.5d": 36 * time.Hour, "1d12h": 36 * time.Hour,
	} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("Parse(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "30", "-1s", "-1d", "d", "1h2d", "1d-2h", "999999d", "106751d24h", "soon", "1 5m"} {
		if got, err := Parse(text); err == nil {
			t.Errorf("Parse(%q) = %v, want an error", text, got)
		}
	}
}

func TestRough(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second: "0s", 1234 * time.Millisecond: "1.2s", 42300 * time.Millisecond: "42s", time.Hour + time.Second: "1h", 71 * time.Hour: "2d23h",
	} {
		if got := Rough(d); got != want {
			t.Errorf("Rough(%v) = %q, want %q", d, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"500ms", "1d12h", "3d1ns", "10m0s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := Parse(text)
		if err != nil {
			return
		}
		if back, err := Parse(Format(d)); d < 0 || back != d || err != nil {
			t.Errorf("%q is %v, written as %q, read back as %v, %v", text, d, Format(d), back, err)
		}
	})
}
