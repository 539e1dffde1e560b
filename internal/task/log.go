package task

// A Stream is one of an attempt's two outputs. The numbers are stored.
type Stream uint8

// The streams, numbered as their file descriptors are.
const (
	Stdout Stream = 1 + iota
	Stderr
)

// The limits on how much output one attempt keeps.
const (
	DefaultMaxLog = 10 << 20
	SmallestLog   = 1 << 10
)
