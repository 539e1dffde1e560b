package task

import (
	"crypto/sha256"
	"encoding/binary"
)

// A Lane holds the tasks that are alike in everything that decides whether a
// worker may start them, so that a claim skips held work without reading it.
type Lane struct {
	Queue      string `json:"queue"`
	Type       string `json:"type"`
	Dependency string `json:"dependency,omitempty"`
	Tenant     string `json:"tenant,omitempty"`
	Batch      string `json:"batch,omitempty"`
}

// ID is the lane's stored name. It is a hash, so that producers agree on it
// without asking the store or waiting for one another.
func (l Lane) ID() int64 {
	buf := make([]byte, 0, 128)
	for _, field := range [...]string{l.Queue, l.Type, l.Dependency, l.Tenant, l.Batch} {
		buf = append(append(buf, field...), 0)
	}
	sum := sha256.Sum256(buf)
	return int64(binary.BigEndian.Uint64(sum[:]) >> 1)
}

// Matches reports whether l agrees with every field that pattern sets.
func (l Lane) Matches(pattern Lane) bool {
	fits := func(have, want string) bool { return want == "" || have == want }
	return fits(l.Queue, pattern.Queue) && fits(l.Type, pattern.Type) &&
		fits(l.Dependency, pattern.Dependency) && fits(l.Tenant, pattern.Tenant) && fits(l.Batch, pattern.Batch)
}

// A Tier divides a lane's queued tasks by how often they have been tried, so
// that retries can be held, and the least tried found, without a scan.
type Tier uint8

// The tiers between Fresh and Worn are the number of attempts so far.
const (
	Fresh   Tier = 0
	Worn    Tier = 7 // seven attempts or more
	Suspect Tier = 8 // may be what killed a process; suspects run apart
)

// A Track is the queued tasks of one lane and tier.
type Track struct {
	Lane Lane
	Tier Tier
}
