package config

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/weirqueue/weir"
)

// A Watch notices that a settings file has been changed.
type Watch struct {
	path          string
	loaded, found []byte
	handled       atomic.Pointer[stamp] // of the file as it was when a poll last left nothing to do
}

// A stamp tells versions of a file apart without reading them. It is zero if there is no regular file.
type stamp struct{ size, modified int64 }

func stampOf(path string) stamp {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return stamp{}
	}
	return stamp{info.Size(), info.ModTime().UnixNano()}
}

// NewWatch watches the file at path, from which f was loaded. There may be none yet.
func NewWatch(path string, f *File) *Watch {
	w := &Watch{path: path, loaded: f.data, found: f.data}
	w.handled.Store(new(stamp))
	_, _ = w.Poll() // a first poll reports nothing
	return w
}

// Pending reports whether the file has a change that is neither in force nor refused.
// A change counts as one of those from the poll after that which returned it. Any goroutine may call this.
func (w *Watch) Pending() bool { return stampOf(w.path) != *w.handled.Load() }

// Poll returns the file, or what is wrong with it, once after each change. Otherwise it returns nil.
//
// A change counts when two polls in a row find the same text, because a file that is half written
// can be valid. For the same reason a file that is missing or empty is no change.
func (w *Watch) Poll() (*File, error) {
	before := stampOf(w.path)
	data, err := readFile(w.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		data = []byte(err.Error()) // so that it is reported once
	}
	settled := bytes.Equal(data, w.found)
	w.found = data
	if bytes.Equal(data, w.loaded) || settled && len(data) == 0 {
		w.handled.Store(&before)
		return nil, nil
	}
	if !settled {
		return nil, nil
	}
	w.loaded = data
	if err != nil {
		return nil, err
	}
	return parse(w.path, data)
}

// NeedsRestart names the settings in which f differs from the file that a process
// started with, and which a running process cannot change.
func (f *File) NeedsRestart(started *File) (keys []string) {
	for name, same := range map[string]bool{
		"grace": reflect.DeepEqual(f.Grace, started.Grace), "keyCleanup": f.KeyCleanup == started.KeyCleanup,
		"maxPayload": f.MaxPayload == started.MaxPayload, "maxLog": f.MaxLog == started.MaxLog,
		"pressure levels": reflect.DeepEqual(f.levels(), started.levels()),
	} {
		if !same {
			keys = append(keys, name)
		}
	}
	slices.Sort(keys)
	return keys
}

func (f *File) levels() map[string]weir.PressurePolicy {
	byQueue := map[string]weir.PressurePolicy{}
	for name, q := range f.Queues {
		if q.HasLevels() {
			byQueue[name] = q.PressurePolicy
		}
	}
	return byQueue
}
