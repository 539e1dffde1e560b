package dashboard

import (
	"math"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/explain"
	"github.com/weirqueue/weir/weirtype"
)

// mostCards is how many dependencies get charts. A search brings any other to the top.
const mostCards = 6

type dependencies struct {
	Window window
	Cards  []dependencyCard
	Rest   list[weir.Dependency]
}

type dependencyCard struct {
	Dependency         weir.Dependency
	Charts             []*chart
	Answers, Latencies breakdown
}

// Reasons explains the dependency's state, and the first few of its holds.
func (c dependencyCard) Reasons() []string { return explain.Reasons(&c.Dependency.DependencyStatus) }

func (d *dashboard) dependencies(v *view) (dependencies, error) {
	all, err := d.q.Dependencies(v.ctx)
	if err != nil {
		return dependencies{}, err
	}
	data := dependencies{Window: windowOf(v, time.Hour), Rest: narrow(v, all, func(d *weir.Dependency) string { return d.Dependency })}
	trends, err := d.q.Trends(v.ctx, time.Duration(data.Window.Span))
	if err != nil {
		return dependencies{}, err
	}
	cards := min(len(data.Rest.Rows), mostCards)
	for _, one := range data.Rest.Rows[:cards] {
		data.Cards = append(data.Cards, cardOf(data.Window, one, trends[one.Dependency]))
	}
	data.Rest.Rows = data.Rest.Rows[cards:]
	return data, nil
}

func cardOf(w window, d weir.Dependency, samples []weir.Sample) dependencyCard {
	limit := &series{Name: "Limit", Tone: later}
	inFlight := &series{Name: "In flight", Tone: busy, Fill: true}
	latency := &series{Name: "Mean of successes", Tone: good, Fill: true}
	var held [slots]bool
	for i, s := range bySlot(w, append(samples, d.Sample(w.now))) {
		limit.values[i], inFlight.values[i], latency.values[i] = math.NaN(), math.NaN(), math.NaN()
		held[i] = s.Held || d.Held && !d.Since.IsZero() && d.Since.Before(w.start(i+1))
		if s.At.IsZero() {
			continue
		}
		inFlight.values[i] = float64(s.InFlight)
		if s.Limit > 0 {
			limit.values[i] = float64(s.Limit)
		}
		if s.LatencyMs > 0 && !held[i] { // while it is held, the mean is of calls long past
			latency.values[i] = s.LatencyMs
		}
	}
	const empty = "No calls in this time"
	return dependencyCard{Dependency: d, Answers: answersOf(&d), Latencies: latenciesOf(&d), Charts: []*chart{
		{Title: "Concurrency", Unit: "calls at once", Series: []*series{inFlight, limit}, Held: held, Empty: empty, window: w, format: short, whole: true},
		{Title: "Latency", Series: []*series{latency}, Held: held, Empty: empty, window: w, format: fineMillis},
	}}
}

// A breakdown is a dependency's calls, counted by one property.
type breakdown struct {
	Title string
	Total int64
	Parts []breakdownPart
}

type breakdownPart struct {
	Label string
	Calls int64
	Tone  tone
}

func answersOf(d *weir.Dependency) breakdown {
	b := breakdown{Title: "Answers", Total: d.Latencies.Calls()}
	for _, class := range weirtype.AnswerClasses() {
		part := breakdownPart{Label: string(class), Calls: d.Answers[class], Tone: bad}
		if class == weir.AnswerSuccess {
			part.Tone = good
		}
		if part.Calls > 0 {
			b.Parts = append(b.Parts, part)
		}
	}
	return b
}

func latenciesOf(d *weir.Dependency) breakdown {
	b := breakdown{Title: "Time that calls took", Total: d.Latencies.Calls()}
	for _, bucket := range d.Latencies.Buckets {
		b.Parts = append(b.Parts, breakdownPart{Label: bucket.String(), Calls: bucket.Calls, Tone: busy})
	}
	return b
}

// bySlot gives each slot the last sample taken by its end, marked as held if any within it was.
func bySlot(w window, samples []weir.Sample) (all [slots]weir.Sample) {
	var last weir.Sample
	for i := range all {
		held := false
		for ; len(samples) > 0 && (samples[0].At.Before(w.start(i+1)) || i == slots-1); samples = samples[1:] {
			last, held = samples[0], held || samples[0].Held
		}
		all[i] = last
		all[i].Held = held || last.Held
	}
	return all
}
