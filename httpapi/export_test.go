package httpapi

// MaxPolls lowers the limit on requests that wait for a task to end.
func MaxPolls(n int) Option { return func(a *API) { a.polls.open = make(chan struct{}, n) } }
