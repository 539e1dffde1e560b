package batch

import (
	"errors"
	"os"
	"syscall"
)

// A process has the same JSON names as in a worker's report.
type process struct {
	Host string `json:"host"`
	PID  int    `json:"pid"`
}

func ownProcess() process {
	host, _ := os.Hostname() // without one, the store alone says who is alive
	return process{Host: host, PID: os.Getpid()}
}

// gone reports whether a process on this machine has ended. PostgreSQL takes seconds to notice that.
func (p process) gone() bool {
	if p.Host == "" || p.Host != ownProcess().Host {
		return false
	}
	found, err := os.FindProcess(p.PID)
	if err != nil {
		return true
	}
	defer func() { _ = found.Release() }() // it only frees a handle
	return errors.Is(found.Signal(syscall.Signal(0)), os.ErrProcessDone)
}
