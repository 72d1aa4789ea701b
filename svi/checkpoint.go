package svi

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/internal/store"
	"github.com/ramus-phylo/ramus/optimize"
)

// ErrOtherRun is wrapped by the error for a checkpoint that was made with other
// data or settings. That error names the difference.
var ErrOtherRun = errors.New("svi: the checkpoint is of another run")

var checkpointFormat = store.Format{Name: "ramus-training", Version: 1}

// state is what a run has come to, apart from its models and items. The names
// of its fields, at every depth, belong to the checkpoint format.
type state struct {
	Settings  map[string]string
	Steps     int
	Converged bool

	// Diagnostics.
	Last      Step
	Kept      []Step // every Stride'th step
	Stride    int
	Totals    map[string][]float64 // the last statistics
	Described description          // the last model

	// Early stopping.
	BestScore float64
	Failures  int

	// Minibatches.
	Size         int    // of the data
	StreamDigest uint64 // of the items read
	Average      Average
	Tail         tail
	Settled      bool       // at the last test
	Rounds       [2]float64 // log-likelihood per item of the last round, and of this one
	Adam         optimize.Adam
	Position     []float64

	EM          emState
	Evaluations []evaluation // of BFGS
}

type checkpoint struct {
	State  state
	Models [3][]byte
	Items  [][]byte // the state of the items, and then of the held-out ones
}

func (t *trainer[M, D]) storer() em.Storer[M, D] {
	s, _ := t.Learner.(em.Storer[M, D])
	return s
}

func (t *trainer[M, D]) models() [3]*M { return [3]*M{&t.model, &t.next, &t.best} }

func (t *trainer[M, D]) item(i int) *D {
	if i < len(t.Items) {
		return &t.Items[i]
	}
	return &t.HeldOut[i-len(t.Items)]
}

// prepareCheckpoints notes what a resumed run must share, and resumes if asked.
// MaxIter is left out, so that a run can be taken further.
func (t *trainer[M, D]) prepareCheckpoints() error {
	s := t.storer()
	if s == nil {
		return errors.New("svi: checkpoints need a learner that is an em.Storer")
	}
	var start bytes.Buffer
	if err := s.WriteModel(&start, t.Start); err != nil {
		return err
	}
	identify := func(items []D) string {
		d := digest[D]{appendItem: s.AppendItem}
		d.add(items)
		return fmt.Sprintf("%d items with checksum %016x", len(items), d.sum)
	}
	t.Settings = map[string]string{
		"the data":           identify(t.Items),
		"the held-out data":  identify(t.HeldOut),
		"the starting model": fmt.Sprintf("checksum %08x", crc32.ChecksumIEEE(start.Bytes())),
		"Method":             string(t.opt.Method),
		"Tol":                fmt.Sprint(t.opt.Tol),
		"ScoreEvery":         fmt.Sprint(t.opt.ScoreEvery),
		"Patience":           fmt.Sprint(t.opt.Patience),
		"having a Penalty":   fmt.Sprint(t.Penalty != nil),
	}
	if t.opt.Method.minibatches() {
		maps.Copy(t.Settings, map[string]string{
			"MinGain":     fmt.Sprint(t.opt.MinGain),
			"BatchSize":   fmt.Sprint(t.opt.BatchSize),
			"Schedule":    fmt.Sprintf("%+v", t.opt.Schedule),
			"BurnIn":      fmt.Sprint(t.opt.BurnIn),
			"NoAveraging": fmt.Sprint(t.opt.NoAveraging),
			"Seed":        fmt.Sprint(t.opt.Seed),
			"StreamSize":  fmt.Sprint(t.StreamSize),
		})
	}
	for name, value := range s.Settings() {
		t.Settings["the learner's "+name] = value
	}
	if t.opt.Resume == nil {
		return nil
	}
	return t.restore(t.opt.Resume)
}

// checkpoint saves the run, if it is time to or if now is set.
func (t *trainer[M, D]) checkpoint(now bool) error {
	began := time.Now()
	if t.opt.Checkpoint == nil || !now && began.Before(t.nextCheckpoint) {
		return nil
	}
	s, c := t.storer(), checkpoint{State: t.state, Items: make([][]byte, len(t.Items)+len(t.HeldOut))}
	for i, m := range t.models() {
		var text bytes.Buffer
		if err := s.WriteModel(&text, *m); err != nil {
			return err
		}
		c.Models[i] = text.Bytes()
	}
	for i := range c.Items {
		c.Items[i] = s.AppendState(nil, t.item(i))
	}
	var payload, file bytes.Buffer
	if err := errors.Join(gob.NewEncoder(&payload).Encode(c), checkpointFormat.WriteBinary(&file, payload.Bytes())); err != nil {
		return fmt.Errorf("svi: checkpoint: %w", err)
	}
	err := t.opt.Checkpoint(file.Bytes())
	pause := t.opt.CheckpointEvery
	if pause == 0 {
		pause = max(time.Second, 20*time.Since(began))
	}
	t.nextCheckpoint = time.Now().Add(pause)
	return err
}

func (t *trainer[M, D]) restore(file []byte) error {
	var c checkpoint
	payload, err := checkpointFormat.ReadBinary(bytes.NewReader(file))
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(payload)).Decode(&c)
	}
	if err != nil {
		return fmt.Errorf("svi: checkpoint: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(t.Settings)) {
		// A setting that only one run has comes with another that differs.
		if was, ok := c.State.Settings[name]; ok && was != t.Settings[name] {
			return fmt.Errorf("%w: %s was %s, and is now %s", ErrOtherRun, name, was, t.Settings[name])
		}
	}
	if len(c.Items) != len(t.Items)+len(t.HeldOut) {
		return fmt.Errorf("svi: checkpoint: %w: it has the state of %d items", store.ErrDamaged, len(c.Items))
	}
	s := t.storer()
	for i, m := range t.models() {
		if *m, err = s.ReadModel(bytes.NewReader(c.Models[i])); err != nil {
			return err
		}
	}
	for i, state := range c.Items {
		if err := s.SetState(t.item(i), state); err != nil {
			return err
		}
	}
	t.state = c.State
	return nil
}

// catchUp reads the part of a stream that a resumed run has learned from.
func (t *trainer[M, D]) catchUp(ctx context.Context, stream *feed[D]) error {
	if t.Settings == nil {
		return nil
	}
	stream.digest = &digest[D]{appendItem: t.storer().AppendItem}
	for step := range t.Steps {
		if _, err := stream.Batch(ctx, step); err != nil {
			t.state = state{}
			return err
		}
	}
	if read := t.Last.Visits; stream.read != read || stream.digest.sum != t.StreamDigest {
		t.state = state{}
		return fmt.Errorf("%w: the first %d items of the stream are not the same", ErrOtherRun, read)
	}
	return nil
}
