package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/weirqueue/weir/exectask"
	"github.com/weirqueue/weir/httptask"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/envvar"
	"github.com/weirqueue/weir/internal/lists"
)

// An expander fills in environment variables, and keeps its first error.
type expander struct {
	file *File
	err  error
}

func (e *expander) text(k key, text string) string {
	expanded, err := envvar.Expand(text, os.LookupEnv)
	if err != nil && e.err == nil {
		e.err = e.file.errorf(k, "%v", err)
	}
	return expanded
}

func (e *expander) list(k key, list []string) []string {
	return lists.Map(list, func(text string) string { return e.text(k, text) })
}

func (e *expander) table(k key, table map[string]string) map[string]string {
	expanded := make(map[string]string, len(table))
	for _, name := range slices.Sorted(maps.Keys(table)) {
		expanded[name] = e.text(k.With(name), table[name])
	}
	return expanded
}

// commandPayload leaves each ${NAME} for the worker to fill in, since a schedule is stored and secrets are not.
func (s *ScheduledTask) commandPayload() (json.RawMessage, error) {
	if strings.Contains(s.Dir, "${") {
		return nil, errors.New(`cannot take its "dir" from a variable: put the variable in "env", and start the command with cd`)
	}
	p := exectask.Payload{
		Argv: lists.Convert[exectask.Arg](s.Command), Dir: exectask.Arg(s.Dir),
		ExitStatuses: s.ExitStatuses, KillAfterMs: duration.ToMillis(s.KillAfter),
	}
	fixed, templates := map[string]string{}, map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		value := s.Env[name]
		if err := envvar.Check(value); err != nil {
			return nil, fmt.Errorf("env.%s: %w", name, err)
		}
		if strings.Contains(value, "${") {
			templates[name] = value
		} else {
			fixed[name] = value
		}
	}
	if len(fixed) > 0 {
		p.Env = fixed
	}
	if len(templates) > 0 {
		p.EnvTemplates = templates
	}
	return json.Marshal(p)
}

// checkRequest refuses a ${NAME} in an http task, which would be sent as it is written.
func checkRequest(payload json.RawMessage) error {
	request, err := httptask.Parse(payload)
	if err != nil {
		return err
	}
	hasVariable := func(text string) bool { return strings.Contains(text, "${") }
	if hasVariable(request.URL) || slices.ContainsFunc(slices.Collect(maps.Values(request.Headers)), hasVariable) {
		return errors.New(`has a ${NAME} in its payload, where it is not filled in: schedule a [types.NAME] that has the "url" and "headers"`)
	}
	return nil
}

// checkScheduleEnv finds a missing variable when a worker starts, and not at the first tick.
func (f *File) checkScheduleEnv() error {
	return each("schedules", f.Schedules, func(k key, _ string, table Schedule) error {
		e := expander{file: f}
		e.table(k.With("env"), table.Env)
		for _, scheduled := range table.Tasks {
			e.table(k.With("tasks", "env"), scheduled.Env)
		}
		return e.err
	})
}
