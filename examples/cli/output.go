package cli

import (
	"bufio"
	"errors"
	"io"
	"os"
)

// A resultFile is a staged file being written.
type resultFile struct {
	run    *Run
	name   string
	file   *os.File
	buffer *bufio.Writer
}

func (f *resultFile) Write(p []byte) (int, error) {
	n, err := f.file.Write(p)
	if err != nil {
		f.run.mu.Lock()
		defer f.run.mu.Unlock()
		err = f.run.fail(f.name, errors.Unwrap(err)) // without the staging path
	}
	return n, err
}

// Write makes the result file name from what write produces. If write is
// interrupted the file is left out; any other error fails the run.
func (r *Run) Write(name string, write func(w io.Writer) error) {
	if f := r.create(name); f != nil {
		f.close(write(f.buffer))
	}
}

// Create makes the result file name and returns a buffered writer for it, which
// stays open until the job returns. Errors in writing to it need no checking.
func (r *Run) Create(name string) io.Writer {
	f := r.create(name)
	if f == nil {
		return io.Discard
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open = append(r.open, f)
	return f.buffer
}

// create returns nil if the run has failed.
func (r *Run) create(name string) *resultFile {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.writeErr != nil {
		return nil
	}
	f := &resultFile{run: r, name: name}
	path, err := r.folder.stagePath(name)
	if err == nil {
		f.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	}
	if r.fail(name, err) != nil {
		return nil
	}
	f.buffer = bufio.NewWriterSize(f, 16<<10)
	return f
}

// close completes the file, unless producing its content ended in an error.
func (f *resultFile) close(contentErr error) {
	err := errors.Join(f.buffer.Flush(), f.file.Close())
	r := f.run
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err != nil:
		_ = r.fail(f.name, err)
	case Failed(contentErr):
		_ = r.fail(f.name, contentErr)
	case contentErr != nil:
		_ = os.Remove(f.file.Name())
	default:
		r.folder.staged = append(r.folder.staged, f.name)
	}
}

// closeFiles completes what the job left open.
func (r *Run) closeFiles() {
	for _, f := range r.open {
		f.close(nil)
	}
	if r.folder.claimed {
		for _, l := range r.logs {
			_ = r.fail(l.name, l.flush())
		}
	}
}
