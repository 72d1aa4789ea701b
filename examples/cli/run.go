package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"sync"

	"github.com/ramus-phylo/ramus/seq"
)

// A Run gives a [Job] its arguments and takes its results. Progress, Notef and
// Write may be called from several goroutines at once.
type Run struct {
	Args    []string // the arguments that are not flags
	Seed    uint64   // --seed, or the one drawn
	Threads int      // --threads, or the number of cores

	// ReadOptions tunes [Run.Families] and its kin. It starts with --format.
	ReadOptions seq.ReadOptions

	cmd      *command
	ctx      context.Context
	cancel   context.CancelFunc
	stdin    io.Reader
	meter    *meter
	report   bytes.Buffer
	results  Results
	resumed  checkpoint
	alphabet *seq.Alphabet // once chosen

	mu       sync.Mutex // guards the rest
	folder   *folder
	inputs   []string
	seen     map[string]bool // the inputs
	open     []*resultFile
	logs     []*Log
	writeErr error
}

// Printf adds to the report, which goes to standard output once the results
// are safely in place.
func (r *Run) Printf(format string, args ...any) {
	fmt.Fprintf(&r.report, format, args...)
}

// Notef writes one line, such as a warning, to standard error at once.
func (r *Run) Notef(format string, args ...any) {
	r.meter.note(fmt.Sprintf(format, args...))
}

// Rand returns a generator that depends only on the seed and on stream. Giving
// each task its own stream makes results independent of the number of threads.
func (r *Run) Rand(stream uint64) *rand.Rand {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], r.Seed)
	binary.LittleEndian.PutUint64(key[8:], stream)
	return rand.New(rand.NewChaCha8(key))
}

func (c *command) run(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) error {
	r := &Run{
		Args: c.args, Seed: c.seed, Threads: cmp.Or(c.threads, runtime.GOMAXPROCS(0)),
		ReadOptions: seq.ReadOptions{Format: c.format},
		cmd:         c, stdin: stdin, meter: newMeter(stderr), results: Results{}, seen: map[string]bool{},
	}
	r.ctx, r.cancel = context.WithCancel(ctx)
	defer r.cancel()
	if !c.flags.Changed("seed") {
		r.Seed = uint64(rand.Uint32())
	}
	var err error
	if r.folder, err = openFolder(c.out, c.Outputs); err != nil {
		return err
	}
	defer r.folder.close()
	if err := r.admit(); err != nil {
		return err
	}

	err = c.job(r.ctx, r)
	r.meter.clear()
	r.closeFiles()
	switch {
	case r.writeErr != nil:
		return r.writeErr
	case Failed(err):
		return err
	case err != nil:
		return r.stop(stdout)
	}
	r.writeSummary(false)
	if err := r.publish(); err != nil {
		return err
	}
	r.Printf("Results are in %s (seed %d).\n", c.out, r.Seed)
	_, err = r.report.WriteTo(stdout)
	return err
}

// admit decides, before any work, whether this run may use the folder.
func (r *Run) admit() error {
	c, f := r.cmd, r.folder
	f.now = record{Version: formatVersion, Program: c.root.Name}
	if other := f.before.Program; other != "" && other != c.root.Name && len(f.earlier) > 0 {
		return fmt.Errorf("%s holds the results of %s: choose another folder with --out", f.dir, other)
	}
	if err := r.protectArguments(); err != nil {
		return err
	}
	f.replace = c.force
	if c.resume && f.before.Program != "" {
		if err := r.resume(); err != nil {
			return err
		}
	}
	if !f.replace && len(f.earlier) > 0 {
		return f.occupied()
	}
	return nil
}

// publish moves the results into place.
func (r *Run) publish() error {
	if r.writeErr != nil {
		return r.writeErr
	}
	err := r.claim()
	for _, l := range r.logs {
		if err == nil {
			err = l.flush()
		}
	}
	if err == nil {
		err = r.folder.publish()
	}
	if err != nil {
		return fmt.Errorf("%w; this run's files are in %s", err, r.folder.setAside())
	}
	if strays := r.folder.strays(); len(strays) > 0 {
		r.Notef("Not from this run, and left as they were in %s: %s", r.cmd.out, shortList(strays))
	}
	return nil
}

// stop ends an interrupted run, keeping what the job has handed over.
func (r *Run) stop(stdout io.Writer) error {
	message := "interrupted"
	if status := r.meter.status(); status != "" {
		message += ": " + status
	}
	if len(r.results) == 0 && !r.folder.claimed {
		return interruption{errors.New(message + "; nothing was written")}
	}
	r.writeSummary(true)
	where := r.cmd.out
	switch {
	case r.writeErr != nil:
		return r.writeErr
	case !r.folder.claimed && !r.cmd.resume && r.folder.finished():
		where = r.folder.setAside()
		message += "; the earlier results are kept"
	default:
		if err := r.publish(); err != nil {
			return err
		}
		if r.cmd.Resumable {
			message += "; --resume continues the run"
		}
	}
	if _, err := r.report.WriteTo(stdout); err != nil {
		return err
	}
	return interruption{fmt.Errorf("%s; the results so far are in %s (seed %d)", message, where, r.Seed)}
}

// fail records the first failure to write a result, and stops the job. The
// caller holds r.mu.
func (r *Run) fail(name string, err error) error {
	if err == nil {
		return nil
	}
	if r.writeErr == nil {
		r.writeErr = fmt.Errorf("cannot write %s: %w", r.folder.path(name), err)
		r.cancel()
	}
	return r.writeErr
}
