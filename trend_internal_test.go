package weir

import "github.com/weirqueue/weir/internal/worker"

// TrendChore lets a test take samples without waiting for a worker to.
func (q *Queue) TrendChore() worker.Chore { return q.trendChore() }
