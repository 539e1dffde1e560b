package sqlite

import (
	"errors"
	"runtime"
	"slices"
	"sync"
)

// openConns holds each open connection by its descriptor, and so keeps the garbage collector from closing it.
var openConns sync.Map

// openConnsInFlux is read-locked while connections open or close. They are not in openConns then, and so would look like another library's.
var openConnsInFlux sync.RWMutex

// release closes connections to one file, in order. Closing any descriptor makes Unix drop the
// locks that other SQLite libraries in the process hold on the file. So if one of those may be
// using it, the connections stay open until the process ends.
func (s *Store) release(conns ...*conn) (err error) {
	if runtime.GOOS != "windows" && (s.shared.Load() || openElsewhere(conns[0].file)) {
		return nil
	}
	openConnsInFlux.RLock()
	defer openConnsInFlux.RUnlock()
	for _, c := range conns {
		err = errors.Join(err, c.close())
	}
	return err
}

// openElsewhere reports whether code outside this package is seen to have f's file open.
func openElsewhere(f osFile) bool {
	info, err := f.Stat()
	if err != nil {
		return false
	}
	openConnsInFlux.Lock()
	defer openConnsInFlux.Unlock()
	descriptors, _ := descriptorsOn(info) // a process without /dev/fd cannot tell
	return slices.ContainsFunc(descriptors, func(fd uintptr) bool {
		_, own := openConns.Load(fd)
		return !own
	})
}
