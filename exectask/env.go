package exectask

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/envvar"
	"github.com/weirqueue/weir/internal/tasksocket"
)

// environment is the worker's own without the withheld variables, followed by sets.
func environment(cmd *exec.Cmd, sets ...map[string]string) []string {
	env := slices.DeleteFunc(cmd.Environ(), withheld)
	for _, set := range sets {
		for name, value := range set {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// withheld reports whether commands must not inherit a variable. Those are Weir's
// tokens and, if the worker itself runs as a task, that task's deadline, parents, socket and step.
func withheld(variable string) bool {
	name := envvar.OwnName(variable)
	return envvar.IsToken(variable) || name == "WEIR_DEADLINE" || name == "WEIR_PARENTS" ||
		name == tasksocket.Variable || name == tasksocket.StepVariable
}

func taskVariables(ctx context.Context, job *weir.Job, parents string) []string {
	env := []string{
		"WEIR_TASK_ID=" + job.ID(), "WEIR_TASK_TYPE=" + job.Type(),
		"WEIR_ATTEMPT=" + strconv.Itoa(job.Attempt()), "WEIR_IDEMPOTENCY_KEY=" + job.EffectKey(),
	}
	if end, ok := ctx.Deadline(); ok {
		env = append(env, "WEIR_TIMEOUT_MS="+strconv.FormatInt(max(time.Until(end).Milliseconds(), 0), 10))
	}
	if deadline := job.Deadline(); !deadline.IsZero() {
		env = append(env, "WEIR_DEADLINE="+deadline.UTC().Format(time.RFC3339Nano))
	}
	if parents != "" {
		env = append(env, "WEIR_PARENTS="+parents)
	}
	return env
}

// A resultLine is one line of the file that WEIR_PARENTS names, or of the output of weir await-children.
type resultLine struct {
	ID     string          `json:"id"`
	State  weir.State      `json:"state"`
	Result json.RawMessage `json:"result"`
	Error  string          `json:"error,omitzero"`
}

// writeResults writes such a file and returns its path, or "" if there are no tasks.
func writeResults(tasks iter.Seq2[weir.Task, error]) (path string, err error) {
	var file *os.File
	var out *bufio.Writer
	defer func() {
		if file == nil {
			return
		}
		if err = errors.Join(err, out.Flush(), file.Close()); err != nil {
			os.Remove(file.Name())
		}
	}()
	for t, err := range tasks {
		if err != nil {
			return "", err
		}
		if file == nil {
			if file, err = os.CreateTemp("", "weir-results-*.jsonl"); err != nil {
				return "", err
			}
			path, out = file.Name(), bufio.NewWriter(file)
		}
		if err := json.NewEncoder(out).Encode(resultLine{t.ID, t.State, t.Result, t.Error}); err != nil {
			return "", err
		}
	}
	return path, nil
}
