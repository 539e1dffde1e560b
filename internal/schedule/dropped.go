package schedule

import (
	"encoding/json"
	"maps"
	"time"

	"github.com/weirqueue/weir/internal/duration"
)

// rememberFor is how long a dropped schedule can come back as it was.
const rememberFor = 7 * duration.Day

// Dropped has, by name, the schedules that the settings stopped declaring. A rollback, or an
// old process that starts late in a deploy, drops a schedule that soon comes back.
type Dropped map[string]droppedSchedule

type droppedSchedule struct {
	At     time.Time       `json:"at"`
	Stored json.RawMessage `json:"schedule"` // without its tasks, which may hold secrets
}

// With adds schedules, given in their stored form, and leaves out those that were dropped long ago.
func (d Dropped) With(stored [][]byte, now time.Time) Dropped {
	all := Dropped{}
	maps.Copy(all, d)
	maps.DeleteFunc(all, func(_ string, s droppedSchedule) bool { return s.tooOld(now) })
	for _, data := range stored {
		r, err := Decode(data)
		if err == nil {
			r.Tasks = nil
			data, err = r.Encode()
		}
		if err == nil { // one that cannot be read can still go
			all[r.Name] = droppedSchedule{At: now, Stored: data}
		}
	}
	return all
}

// Recall returns a schedule as it was when it was dropped, or nil.
func (d Dropped) Recall(name string, now time.Time) *Stored {
	s, found := d[name]
	if !found || s.tooOld(now) {
		return nil
	}
	r, _ := Decode(s.Stored) // without it, the schedule starts anew
	return r
}

func (s *droppedSchedule) tooOld(now time.Time) bool { return now.Sub(s.At) > rememberFor }
