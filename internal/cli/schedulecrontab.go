package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/exectask"
	"github.com/weirqueue/weir/internal/crontab"
	"github.com/weirqueue/weir/internal/mask"
	"github.com/weirqueue/weir/internal/schedule"
	"github.com/weirqueue/weir/internal/task"
)

// A crontabTranslator makes schedules of a crontab's jobs.
type crontabTranslator struct {
	template   weir.Schedule // what all the jobs share
	system     bool
	user, home string
}

// translateAll returns the jobs that can be schedules, and the problems of all other lines in order.
func (t *crontabTranslator) translateAll(file *crontab.File) (jobs []weir.Schedule, problems []crontab.Problem) {
	problems = slices.Clone(file.Problems)
	for i := range file.Jobs {
		if s, err := t.translate(&file.Jobs[i]); err != nil {
			problems = append(problems, crontab.Problem{Line: file.Jobs[i].Line, Err: err})
		} else {
			jobs = append(jobs, s)
		}
	}
	slices.SortFunc(problems, func(a, b crontab.Problem) int { return a.Line - b.Line })
	return jobs, problems
}

func (t *crontabTranslator) translate(job *crontab.Job) (weir.Schedule, error) {
	s := t.template
	switch words := strings.Fields(job.Command); {
	case job.User != "" && job.User != t.user:
		return s, fmt.Errorf("running a job as another user is %w: import it as %s, and run a worker as that user", crontab.ErrUnsupported, job.User)
	case len(words) == 0:
		return s, errors.New("it has no command before its %")
	case job.User == "" && len(words) > 1 && (words[0] == "root" || words[0] == t.user):
		return s, fmt.Errorf("%q looks like the user of a system crontab: add --system", words[0])
	}
	env := t.environment(job)
	payload, err := json.Marshal(exectask.Payload{
		Argv: []exectask.Arg{exectask.Arg(env["SHELL"]), "-c", exectask.Arg(job.Command)},
		Dir:  exectask.Arg(env["HOME"]), Env: env, Stdin: exectask.Arg(job.Stdin),
	})
	if err != nil {
		return s, err
	}
	s.Name, s.Cron, s.TimeZone = job.Name(), job.Timing, cmp.Or(job.Env["CRON_TZ"], s.TimeZone)
	s.Tasks = []weir.Spec{{Type: exectask.Type, Payload: payload, MaxRetries: new(0)}}
	checked := schedule.Schedule(s)
	err = checked.Normalize(task.DefaultMaxPayload)
	if invalid, ok := errors.AsType[*weir.InvalidError](err); ok {
		switch {
		case invalid.Field == "cron":
			err = fmt.Errorf("its time %s", invalid.Problem)
		case invalid.Field == "timeZone" && job.Env["CRON_TZ"] != "":
			err = fmt.Errorf("its CRON_TZ %s", invalid.Problem)
		}
	}
	return s, err
}

// environment adds the variables that cron gives every job, which a worker that runs as a service may lack.
func (t *crontabTranslator) environment(job *crontab.Job) map[string]string {
	env := map[string]string{}
	maps.Copy(env, job.Env)
	env["SHELL"], env["HOME"] = cmp.Or(env["SHELL"], "/bin/sh"), cmp.Or(env["HOME"], t.home)
	if t.user != "" {
		env["LOGNAME"] = cmp.Or(env["LOGNAME"], t.user)
	}
	return env
}

// A similarity is what a job has in common with a schedule that was imported before.
type similarity struct{ sameSource, command, timing, program bool }

// sameJob lists the ways to tell that a schedule is an earlier version of a job, the surest first.
var sameJob = []func(similarity) bool{
	func(s similarity) bool { return s.sameSource && s.command && s.timing },
	func(s similarity) bool { return s.command && s.timing }, // the crontab was moved or copied
	func(s similarity) bool { return s.sameSource && s.command },
	func(s similarity) bool { return s.sameSource && s.program && s.timing },
	func(s similarity) bool { return s.sameSource && s.program },
}

// nameJobs gives each job the name of its earlier version, so that it keeps its
// history and stays paused. A new job gets a free name. It returns the schedules
// left without a job, of this source and of any crontab that jobs have moved from.
func nameJobs(jobs []weir.Schedule, stored []weir.ScheduleStatus, source string) (leftOver []jobTraits) {
	taken, sources := map[string]bool{}, map[string]bool{source: true}
	var earlier []jobTraits
	for _, s := range stored {
		taken[s.Name] = true
		if strings.HasPrefix(s.Source, crontabSource) && !s.Declared {
			earlier = append(earlier, traitsOf(weir.Schedule{Name: s.Name, Cron: s.Cron, TimeZone: s.TimeZone, Tasks: s.Tasks, Source: s.Source}))
		}
	}
	unnamed := make([]*jobTraits, len(jobs))
	for i := range jobs {
		unnamed[i] = new(traitsOf(jobs[i]))
	}
	for _, same := range sameJob {
		for i, job := range unnamed {
			if job == nil {
				continue
			}
			if at := slices.IndexFunc(earlier, func(e jobTraits) bool { return same(job.compare(&e)) }); at >= 0 {
				jobs[i].Name, unnamed[i], sources[earlier[at].source] = earlier[at].name, nil, true
				earlier = slices.Delete(earlier, at, at+1)
			}
		}
	}
	for i, job := range unnamed {
		for n := 2; job != nil && taken[jobs[i].Name]; n++ {
			jobs[i].Name = fmt.Sprintf("%s-%d", job.name, n)
		}
		taken[jobs[i].Name] = true
	}
	return slices.DeleteFunc(earlier, func(e jobTraits) bool { return !sources[e.source] })
}

// jobTraits are what a job is recognized by.
type jobTraits struct {
	name, source, timing, program string
	payload                       []byte // masked, as a stored schedule's is
	line                          string
}

var numberAtEnd = regexp.MustCompile(`-\d+$`)

func traitsOf(s weir.Schedule) jobTraits {
	t := jobTraits{name: s.Name, source: s.Source, timing: s.Cron + " " + s.TimeZone, program: numberAtEnd.ReplaceAllString(s.Name, "")}
	t.payload = mask.Payload(s.Tasks[0].Type, s.Tasks[0].Payload)
	if p, err := exectask.Parse(t.payload); err == nil {
		t.line = string(p.Argv[len(p.Argv)-1])
	}
	return t
}

func (t *jobTraits) compare(earlier *jobTraits) similarity {
	s := similarity{sameSource: t.source == earlier.source, timing: t.timing == earlier.timing, program: t.program == earlier.program}
	s.command = t.line == earlier.line && (s.sameSource || bytes.Equal(t.payload, earlier.payload))
	return s
}
