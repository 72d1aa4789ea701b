package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// Open opens an input: a file, "-" for standard input, or a file of the demo.
// It lists the input in the summary and shields it from --force. Reading fails
// after Ctrl-C.
func (r *Run) Open(path string) (io.ReadCloser, error) {
	file, info, err := r.openInput(path)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case path == "-" && r.seen[path]:
		err = Usagef("standard input can be read only once")
	case info != nil && info.IsDir():
		err = fmt.Errorf("%s is a folder, not a file", path)
	case info != nil:
		err = r.folder.protect(info)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	r.addInput(path)
	if info != nil && info.Mode().IsRegular() {
		return &input{ctx: r.ctx, ReadCloser: file}, nil
	}
	// A read from a pipe or a keyboard may block, so Ctrl-C must not wait for it.
	pr, pw := io.Pipe()
	stop := context.AfterFunc(r.ctx, func() { pw.CloseWithError(r.ctx.Err()) })
	go func() {
		_, err := io.Copy(pw, file)
		stop()
		pw.CloseWithError(errors.Join(err, file.Close()))
	}()
	return pr, nil
}

// NoteInput lists path among the inputs if it is a file. It is for a flag, such
// as a model's name, that the library may take as a file to open.
func (r *Run) NoteInput(path string) {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.addInput(path)
	}
}

// addInput lists an input, and reports whether it is new.
func (r *Run) addInput(path string) bool {
	if r.seen[path] {
		return false
	}
	r.seen[path] = true
	r.inputs = append(r.inputs, path)
	return true
}

// visibleEntries returns the sorted names in a folder, less the hidden ones.
func visibleEntries(dir string) []string {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil
	}
	entries, _ := os.ReadDir(dir) // reading it as an input reports any failure
	var names []string
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), ".") {
			names = append(names, e.Name())
		}
	}
	return names
}

// openInput also returns the file's description, if it has one.
func (r *Run) openInput(path string) (io.ReadCloser, fs.FileInfo, error) {
	var file fs.File
	var err error
	switch {
	case path == "-":
		var info fs.FileInfo
		if f, ok := r.stdin.(*os.File); ok {
			info, _ = f.Stat()
		}
		return io.NopCloser(r.stdin), info, nil
	case r.inDemo(path):
		file, err = r.cmd.DemoFiles.Open(path)
	default:
		file, err = os.Open(path)
	}
	if err != nil {
		return nil, nil, err
	}
	info, _ := file.Stat()
	return file, info, nil
}

func (r *Run) inDemo(path string) bool {
	if !r.cmd.demo || r.cmd.DemoFiles == nil {
		return false
	}
	_, err := fs.Stat(r.cmd.DemoFiles, path)
	return err == nil
}

type input struct {
	ctx context.Context
	io.ReadCloser
}

func (in *input) Read(p []byte) (int, error) {
	if err := in.ctx.Err(); err != nil {
		return 0, err
	}
	return in.ReadCloser.Read(p)
}

// Read opens an input as [Run.Open] does and returns what read makes of it. An
// error names the file.
func Read[T any](r *Run, path string, read func(io.Reader) (T, error)) (T, error) {
	var value T
	in, err := r.Open(path)
	if err != nil {
		return value, err
	}
	defer func() { _ = in.Close() }()
	if value, err = read(in); err != nil && !strings.Contains(err.Error(), " "+InputName(path)+":") {
		err = fmt.Errorf("%s: %w", InputName(path), err)
	}
	return value, err
}

// InputName returns the name of an input for messages.
func InputName(path string) string {
	if path == "-" {
		return "stdin"
	}
	return path
}

// protectArguments shields the files that the command line names, so that a
// clash shows before the work even if the job opens them late.
func (r *Run) protectArguments() error {
	if len(r.folder.earlier) == 0 {
		return nil
	}
	paths := slices.Clone(r.Args)
	r.cmd.flags.Visit(func(f *pflag.Flag) {
		switch v := flagValue(f.Value).(type) {
		case string:
			paths = append(paths, v)
		case []string:
			paths = append(paths, v...)
		}
	})
	for _, dir := range r.Args {
		for _, name := range visibleEntries(dir) {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && !r.inDemo(path) {
			if err := r.folder.protect(info); err != nil {
				return err
			}
		}
	}
	return nil
}
