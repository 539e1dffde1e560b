package task

import (
	"strconv"
	"strings"
)

// exclusiveMark starts the name of an exclusive batch, so that any worker can tell from the lane alone.
const exclusiveMark = "map-"

// ExclusiveBatch reports whether only a worker of that batch may run its tasks.
func ExclusiveBatch(batch string) bool { return strings.HasPrefix(batch, exclusiveMark) }

// Exclusive reports whether the lane belongs to an exclusive batch.
func (l *Lane) Exclusive() bool { return ExclusiveBatch(l.Batch) }

// WorkedBy reports whether the lane is for a worker of a batch or, if batch is empty, of the whole store.
func (l *Lane) WorkedBy(batch string) bool { return l.Batch == batch || batch == "" && !l.Exclusive() }

// A BatchID is what [Lane.Batch] holds. Its text form is stored.
type BatchID struct {
	Exclusive  bool
	Name       string // a hash of what the batch is known by
	Generation int    // rises each time that the batch starts anew
	Part       int    // rises each time that a stream resumes the generation
}

// ParseBatchID reads what [BatchID.String] writes.
func ParseBatchID(text string) (id BatchID, ok bool) {
	text, id.Exclusive = strings.CutPrefix(text, exclusiveMark)
	id.Name, text, _ = strings.Cut(text, ".")
	generation, part, hasPart := strings.Cut(text, ".")
	var err error
	if id.Generation, err = strconv.Atoi(generation); err == nil && hasPart {
		id.Part, err = strconv.Atoi(part)
	}
	return id, err == nil
}

func (id BatchID) String() string {
	text := id.Key()
	if id.Exclusive {
		text = exclusiveMark + text
	}
	if id.Part > 0 {
		text += "." + strconv.Itoa(id.Part)
	}
	return text
}

// Key is what all the lanes of one generation have in common.
func (id BatchID) Key() string { return id.Name + "." + strconv.Itoa(id.Generation) }

// GenerationKey is the [BatchID.Key] of the lane's batch, or empty.
func (l *Lane) GenerationKey() string {
	if id, ok := ParseBatchID(l.Batch); ok {
		return id.Key()
	}
	return l.Batch
}
