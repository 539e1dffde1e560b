package cli

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"slices"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/exectask"
	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/taskfile"
)

// An input is the files that tasks are read from. It remembers where each task
// came from, so that a refusal can name the place.
type input struct {
	folder string // where exec tasks run unless they say otherwise
	files  []inputFile
	types  map[string]bool
}

type inputFile struct {
	name  string
	spool *os.File // what came from a pipe
	lines []int32  // of each task read so far
}

// A parser reads tasks from a file.
type parser func(name string, r io.Reader) iter.Seq2[taskfile.Item, error]

// openInput checks the files, of which "-" is standard input. It reads each pipe to its end
// now, so that a slow one never holds up the store. While it waits, it shows the hint, if any.
func (a *app) openInput(ctx context.Context, hint term.Text, paths ...string) (*input, error) {
	folder, err := workingFolder()
	if err != nil {
		return nil, err
	}
	in := &input{folder: folder, types: map[string]bool{}}
	for _, path := range paths {
		file, err := a.checkFile(ctx, path, hint)
		in.files = append(in.files, file)
		if err != nil {
			in.close()
			return nil, badInput(err)
		}
	}
	return in, nil
}

// readFile calls read with one file, which may be "-", and the name that messages give it.
func (a *app) readFile(ctx context.Context, path string, read func(name string, r io.Reader) error) error {
	in, err := a.openInput(ctx, "", path)
	if err != nil {
		return err
	}
	defer in.close()
	r, err := in.files[0].open()
	if err != nil {
		return badInput(err)
	}
	defer r.Close()
	return read(in.files[0].name, r)
}

// workingFolder does not resolve symbolic links, so that a stored command follows a deploy that changes one.
func workingFolder() (string, error) {
	folder, err := os.Getwd()
	return folder, badInput(err)
}

func (a *app) checkFile(ctx context.Context, path string, hint term.Text) (file inputFile, err error) {
	file.name = path
	open := func() (*os.File, error) { return os.Open(path) }
	if path == "-" {
		file.name, open = "stdin", func() (*os.File, error) { return os.Stdin, nil }
		if term.New(os.Stdin).Live() {
			a.err.Print(term.Dim.On("Reading from the terminal. End with Ctrl-D."))
		}
	} else if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return file, fmt.Errorf("there is no file %s%s", path, similarFile(path))
	} else if err != nil || info.Mode().IsRegular() {
		return file, err
	} else if info.IsDir() {
		return file, fmt.Errorf("%s is a folder, not a file", path)
	}
	if file.spool, err = os.CreateTemp("", "weir-input-"); err != nil {
		return file, err
	}
	_ = os.Remove(file.spool.Name()) // where that works now, even a kill leaves nothing behind
	return file, a.spool(ctx, file.spool, open, hint)
}

func (in *input) close() {
	for _, file := range in.files {
		if file.spool != nil {
			_ = file.spool.Close()
			_ = os.Remove(file.spool.Name())
		}
	}
}

// specs yields the tasks of all the files.
func (in *input) specs(parse parser) iter.Seq2[weir.Spec, error] {
	return func(yield func(weir.Spec, error) bool) {
		for i := range in.files {
			if !in.read(&in.files[i], parse, yield) {
				return
			}
		}
	}
}

func (in *input) read(file *inputFile, parse parser, yield func(weir.Spec, error) bool) bool {
	r, err := file.open()
	if err != nil {
		yield(weir.Spec{}, badInput(err))
		return false
	}
	defer r.Close()
	for item, err := range parse(file.name, r) {
		file.lines = append(file.lines, int32(item.Line))
		if err == nil && item.Spec.Type == task.TypeExec {
			item.Spec.Payload, err = exectask.InDir(item.Spec.Payload, in.folder)
		}
		if len(in.types) < mostTypes {
			in.types[item.Spec.Type] = true
		}
		if !yield(item.Spec, badInput(err)) || err != nil {
			return false
		}
	}
	return true
}

// mostTypes bounds the types that are remembered for advice.
const mostTypes = 1000

func (in *input) typesRead() []string { return slices.Sorted(maps.Keys(in.types)) }

func (f *inputFile) open() (io.ReadCloser, error) {
	if f.spool == nil {
		return os.Open(f.name)
	}
	_, err := f.spool.Seek(0, io.SeekStart)
	return io.NopCloser(f.spool), err
}

// digest is the same for inputs with the same bytes.
func (in *input) digest() (string, error) {
	hash := sha256.New()
	for i := range in.files {
		r, err := in.files[i].open()
		if err != nil {
			return "", err
		}
		_, err = io.Copy(hash, r)
		if err = errors.Join(err, r.Close()); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// locate gives the error for a refused task its file and line.
func (in *input) locate(err error) error {
	if item, ok := errors.AsType[*weir.ItemError](err); ok {
		index := item.Index
		for _, file := range in.files {
			if index < len(file.lines) {
				err = &taskfile.Error{File: file.name, Line: int(file.lines[index]), Err: item.Err}
				break
			}
			index -= len(file.lines)
		}
	}
	return err
}

// explain says where a refused task is, and what became of the others.
func (in *input) explain(err error) error {
	err = in.locate(err)
	if _, marked := errors.AsType[*exitError](err); marked || weir.Refused(err) {
		return usagef("%w\nNothing was added.", err)
	}
	return err
}

// taskParser reads task files.
func taskParser(maxPayload int) parser {
	return func(name string, r io.Reader) iter.Seq2[taskfile.Item, error] {
		return taskfile.Read(name, r, maxPayload)
	}
}
