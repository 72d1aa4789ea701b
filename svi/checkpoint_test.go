package svi

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/tkf"
)

var update = flag.Bool("update", false, "write the sample checkpoint anew")

// resumable fits times and substitutions, so that there is much to get wrong.
func resumable(threads int) Problem[*tkf.Model, tkf.Pair] {
	p := smallProblem(12, em.BaumWelchOptions{FitSubst: &em.Constraint{Exchange: em.KappaExchange}, Threads: threads})
	for i := range p.Items {
		p.Items[i].Time = 0
	}
	p.Items, p.HeldOut = p.Items[:9], p.Items[9:]
	return p
}

// saveAll runs a fit and returns the checkpoint of every step.
func saveAll(t *testing.T, p Problem[*tkf.Model, tkf.Pair], opt Options) (outcome string, checkpoints [][]byte) {
	t.Helper()
	opt.CheckpointEvery, opt.Checkpoint = -1, func(state []byte) error {
		checkpoints = append(checkpoints, state)
		return nil
	}
	return outcomeOf(t, p, opt), checkpoints
}

// outcomeOf prints all that a run leaves, to the last bit.
func outcomeOf(t *testing.T, p Problem[*tkf.Model, tkf.Pair], opt Options) string {
	t.Helper()
	fit, err := Fit(t.Context(), p, opt)
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	if err := tkf.WriteModel(&text, fit.Model); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%s %#v %v", text.String(), fit.Outcome, p.Items)
}

func TestResumingGivesTheSameResult(t *testing.T) {
	for _, method := range methods {
		for _, patience := range []int{1, 99} {
			opt := Options{Method: method, MaxIter: 12, BatchSize: 4, ScoreEvery: 2, Patience: patience, Seed: 5}
			if method.minibatches() {
				opt.MaxIter = 35 // past the first test of convergence
			}
			want, checkpoints := saveAll(t, resumable(1), opt)
			for _, k := range slices.Compact([]int{0, len(checkpoints) * 2 / 3, len(checkpoints) - 1}) {
				opt.Resume = checkpoints[k]
				if got := outcomeOf(t, resumable(3), opt); got != want {
					t.Fatalf("%s from checkpoint %d: got\n%s\nwant\n%s", method, k, got, want)
				}
			}
		}
	}
}

func TestResumingAStream(t *testing.T) {
	problem := func(skip int) Problem[*tkf.Model, tkf.Pair] {
		p := resumable(1)
		p.Items, p.Stream = nil, stream(p.Items[skip:])
		return p
	}
	opt := Options{BatchSize: 2}
	want, checkpoints := saveAll(t, problem(0), opt)
	for _, opt.Resume = range checkpoints {
		if got := outcomeOf(t, problem(0), opt); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
		if _, err := Fit(t.Context(), problem(1), opt); !errors.Is(err, ErrOtherRun) || !strings.Contains(err.Error(), "stream") {
			t.Errorf("another stream gave %v", err)
		}
	}
}

func TestAnotherRunIsRefusedByName(t *testing.T) {
	_, checkpoints := saveAll(t, resumable(1), Options{MaxIter: 1})
	type problem = Problem[*tkf.Model, tkf.Pair]
	for want, change := range map[string]func(*problem, *Options){
		"the data was 9 items with":          func(p *problem, _ *Options) { p.Items[3].X = append(p.Items[3].X, 0) },
		"is now 8 items":                     func(p *problem, _ *Options) { p.Items = p.Items[1:] },
		"the held-out data":                  func(p *problem, _ *Options) { p.HeldOut = nil },
		"the starting model":                 func(p *problem, _ *Options) { p.Start = must(tkf.New(p.Start.Subst(), truth)) },
		"the learner's FitSubst":             func(p *problem, _ *Options) { p.Learner = em.NewTKFLearner(p.Start, em.BaumWelchOptions{}) },
		"Seed was 0, and is now 1":           func(_ *problem, o *Options) { o.Seed = 1 },
		"BatchSize was 100, and is now 7":    func(_ *problem, o *Options) { o.BatchSize = 7 },
		"Method was svi, and is now em":      func(_ *problem, o *Options) { o.Method = EM },
		"Schedule was":                       func(_ *problem, o *Options) { o.Schedule = Harmonic() },
		"svi: checkpoint: damaged file":      func(_ *problem, o *Options) { o.Resume = o.Resume[:len(o.Resume)/2] },
		"svi: checkpoint: wrong kind of fil": func(_ *problem, o *Options) { o.Resume = []byte(">x\nACGT\n") },
	} {
		p, opt := resumable(1), Options{Resume: checkpoints[0]}
		change(&p, &opt)
		if _, err := Fit(t.Context(), p, opt); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

const samplePath = "testdata/checkpoint-v1.bin"

// sampleRun is the run that the sample checkpoint is from.
func sampleRun() (Problem[*tkf.Model, tkf.Pair], Options) {
	p := resumable(1)
	p.Start = must(tkf.New(p.Start.Subst(), tkf.Rates{Lambda: 0.25, Mu: 0.5, R: 0.5}))
	p.Learner, p.HeldOut = em.NewTKFLearner(p.Start, em.BaumWelchOptions{FixTimes: true}), nil
	p.Items = nil
	for _, row := range []string{"ACGTAC ACTAC", "GGATC GGATTC", "TTAC TTGC"} {
		x, y, _ := strings.Cut(row, " ")
		p.Items = append(p.Items, tkf.Pair{X: must(p.Start.Alphabet().Residues(x)), Y: must(p.Start.Alphabet().Residues(y)), Time: 0.5})
	}
	return p, Options{BatchSize: 1, MaxIter: 6}
}

func TestSampleCheckpoint(t *testing.T) {
	if *update {
		p, opt := sampleRun()
		_, checkpoints := saveAll(t, p, opt)
		if err := os.WriteFile(samplePath, checkpoints[3], 0o644); err != nil {
			t.Fatal(err)
		}
	}
	p, opt := sampleRun()
	want := must(Fit(t.Context(), p, opt))
	opt.Resume, opt.Progress = must(os.ReadFile(samplePath)), func(s Step) {
		if s.Iteration < 5 {
			t.Errorf("step %d was taken again", s.Iteration)
		}
	}
	checkRates(t, "resumed", must(Fit(t.Context(), p, opt)).Model.Rates(), want.Model.Rates(), 1e-6)
}

// A checkpoint that was changed in any way is refused.
func FuzzResume(f *testing.F) {
	sample := must(os.ReadFile(samplePath))
	f.Add(sample)
	f.Add(sample[:len(sample)/2])
	f.Add([]byte("ramus ramus-training version 1 bytes 0 crc32 00000000\n"))
	f.Fuzz(func(t *testing.T, file []byte) {
		p, opt := sampleRun()
		opt.Resume = append([]byte{}, file...)
		if _, err := Fit(t.Context(), p, opt); (err == nil) != slices.Equal(file, sample) {
			t.Fatalf("got the error %v", err)
		}
	})
}
