package weir_test

import (
	"math"
	"net/http"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/task"
)

func TestWhatAResponseMeans(t *testing.T) {
	t.Parallel()
	classes := weir.StatusClasses{Success: []int{409}, Retry: []int{423}, Defer: []int{403}, Permanent: []int{501}}
	for _, c := range []struct {
		status     int
		retryAfter string
		fails      bool
		ruling     task.Ruling
		delay      time.Duration
	}{
		{status: 204}, {status: 409},
		{302, "", true, 0, 0},
		{404, "5", true, 0, 0},
		{410, "5", true, task.Permanent, 0},
		{501, "", true, task.Permanent, 0},
		{408, "", true, 0, 0},
		{423, "", true, 0, 0},
		{500, "5", true, 0, 0},
		{502, "", true, task.Unavailable, 0},
		{503, "0", true, task.Unavailable, 0},
		{503, "7", true, task.RetryAfter, 7 * time.Second},
		{403, "7", true, task.RetryAfter, 7 * time.Second},
		{429, "-3", true, task.Overloaded, 0},
		{429, "soon", true, task.Overloaded, 0},
		{429, "99999999999999999999999", true, task.RetryAfter, math.MaxInt32 * time.Second},
		{429, "Wed, 21 Oct 2015 07:30:00 GMT", true, task.RetryAfter, 2 * time.Minute},
		{429, "Wed, 21 Oct 2015 07:00:00 GMT", true, task.Overloaded, 0},
	} {
		header := http.Header{"Retry-After": {c.retryAfter}, "Date": {"Wed, 21 Oct 2015 07:28:00 GMT"}}
		err := classes.Check(&http.Response{StatusCode: c.status, Header: header})
		if ruling, delay := task.RulingOf(err); (err != nil) != c.fails || ruling != c.ruling || delay != c.delay {
			t.Errorf("%+v: got %v, with ruling %d and delay %v", c, err, ruling, delay)
		}
	}
}
