package weir

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// A StatusError is an HTTP response that was not a success.
type StatusError struct{ Code int }

func (e *StatusError) Error() string { return fmt.Sprintf("HTTP %d", e.Code) }

// CheckResponse returns the error that a handler should return for resp, which
// wraps a [*StatusError]. It neither reads nor closes the body.
//
//	2xx                            nil
//	429                            Overloaded
//	502, 503, 504                  Unavailable
//	400, 405, 410, 413, 415, 422   Permanent: they blame the request itself
//	any other                      an ordinary failure: someone may yet mend a 401 or a 404
//
// A 429 or 503 that names a time in Retry-After is a [RetryAfter].
func CheckResponse(resp *http.Response) error { return StatusClasses{}.Check(resp) }

// StatusClasses list the HTTP statuses that mean something unusual for a dependency.
type StatusClasses struct {
	Success   []int // such as 409 from a service that means "already done"
	Retry     []int // an ordinary failure
	Defer     []int // as 429: not now
	Permanent []int
}

// Check is [CheckResponse] with these exceptions.
func (c StatusClasses) Check(resp *http.Response) error {
	code := resp.StatusCode
	err := attribute(resp, &StatusError{Code: code})
	switch {
	case slices.Contains(c.Success, code):
		return nil
	case slices.Contains(c.Retry, code):
		return err
	case slices.Contains(c.Permanent, code):
		return Permanent(err)
	case slices.Contains(c.Defer, code), code == http.StatusTooManyRequests:
		return unlessToldWhen(resp, err, Overloaded)
	case code == http.StatusServiceUnavailable:
		return unlessToldWhen(resp, err, Unavailable)
	case code == http.StatusBadGateway, code == http.StatusGatewayTimeout:
		return Unavailable(err)
	case slices.Contains(hopeless, code):
		return Permanent(err)
	case code/100 == 2:
		return nil
	}
	return err
}

var hopeless = []int{
	http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusGone,
	http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity,
}

func unlessToldWhen(resp *http.Response, err error, mark func(error) error) error {
	if wait := retryAfter(resp.Header); wait > 0 {
		return RetryAfter(wait, err)
	}
	return mark(err)
}

// retryAfter reads seconds or a date. It measures a date by the server's own clock, if that is given.
func retryAfter(h http.Header) time.Duration {
	value := h.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 64); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(min(seconds, math.MaxInt32)) * time.Second
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	if sent, err := http.ParseTime(h.Get("Date")); err == nil {
		return at.Sub(sent)
	}
	return time.Until(at)
}
