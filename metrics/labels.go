package metrics

// Other is the label of the queues, types and dependencies that came too late to have their own.
const Other = "(other)"

// mostLabels is how many queues, types, dependencies, and pairs of queue and type, have series of their own.
const mostLabels = 100

// labels admits the first names that it meets, and never others in their place:
// series that come and go cost Prometheus as much as series that stay.
type labels map[string]bool

func (l labels) of(name string) string {
	if !l[name] && len(l) >= mostLabels {
		return Other
	}
	l[name] = true
	return name
}
