package mcmc

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/internal/coaltest"
	"github.com/ramus-phylo/ramus/internal/store"
	"github.com/ramus-phylo/ramus/seq"
)

var update = flag.Bool("update", false, "write the sample checkpoints that are missing")

func simulated(tips int, size float64, rooted bool) *coalescent.Phylogeny {
	g, _, err := coalescent.Simulate(rand.New(rand.NewPCG(uint64(tips), 1)), tips, coalescent.Exponential(size, 0))
	if err != nil {
		panic(err)
	}
	return must(coalescent.NewPhylogeny(tips, g.Carriers(), rooted))
}

func TestDefaultRunConverges(t *testing.T) {
	c := coaltest.Cases(t)[0]
	want := c.Skyline[0]
	seen := 0
	res := must(Run(context.Background(), coaltest.Phylogeny(t, want.Rooted, c.Sequences...), Options{Draw: func(d Draw) error {
		if d.Sample != seen || d.Chain != seen%4 {
			t.Errorf("draw %d is sample %d of chain %d", seen, d.Sample, d.Chain)
		}
		seen++
		return d.Genealogy.Validate()
	}}))
	if !res.Converged || res.ESS < MinESS || res.RHat >= MaxRHat || res.Samples != seen {
		t.Errorf("%v\n%d draws were seen", res, seen)
	}
	mean := 0.0
	for _, d := range res.Draws {
		mean += math.Log(d.Sizes[0]) / float64(len(res.Draws))
	}
	if math.Abs(mean-want.LogN[0]) > 4*math.Sqrt(want.LogNVariance[0]/res.ESS) {
		t.Errorf("mean log N %g, want %g", mean, want.LogN[0])
	}
}

func TestLimitsOnARun(t *testing.T) {
	data := simulated(30, 8, false)
	if res := must(Run(context.Background(), data, Options{Samples: 10, Thin: 3})); res.Samples != 10 || res.Thin != 3 || res.Converged {
		t.Errorf("10 draws: %v", res)
	}
	if res := must(Run(context.Background(), data, Options{MaxIter: 20})); res.Iterations != 20 || !strings.Contains(res.String(), "NOT CONVERGED") {
		t.Errorf("20 cycles: %v", res)
	}
	if _, err := Run(context.Background(), must(coalescent.NewPhylogeny(4, nil, false)), Options{}); !errors.Is(err, ErrImproper) {
		t.Errorf("no sites: error %v, want %v", err, ErrImproper)
	}
}

// interrupted runs until it has kept a draw or, if early, for one round.
func interrupted(t *testing.T, data *coalescent.Phylogeny, opt Options, early bool) (checkpoint []byte) {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	opt.Progress = func(s Step) {
		if early || s.Samples > 0 {
			cancel()
		}
	}
	opt.Checkpoint, opt.CheckpointEvery = func(state []byte) error { checkpoint = state; return nil }, time.Hour
	if _, err := Run(ctx, data, opt); !errors.Is(err, context.Canceled) {
		t.Fatalf("error %v, want a cancellation", err)
	}
	return checkpoint
}

func checkResumes(t *testing.T, data *coalescent.Phylogeny, opt Options) {
	t.Helper()
	opt.Threads = 1
	want := must(Run(context.Background(), data, opt))
	for _, early := range []bool{true, false} {
		opt.Threads, opt.Resume = 3, nil
		opt.Resume = interrupted(t, data, opt, early)
		if got := must(Run(context.Background(), data, opt)); !reflect.DeepEqual(got.Draws, want.Draws) || got.String() != want.String() {
			t.Errorf("resumed: %v\nunbroken: %v", got, want)
		}
	}
}

func TestResumingOnOtherThreadsChangesNothing(t *testing.T) {
	for name, opt := range map[string]Options{
		"groups": {Groups: 3}, "fixed": {FixedSizes: []float64{3}},
		"paper": {Sampler: Paper, Samples: 400, Thin: 6, MaxIter: 200}, "smc": {Sampler: SMC, Samples: 40, Thin: 40, Particles: 16, MaxIter: 100},
	} {
		t.Run(name, func(t *testing.T) { checkResumes(t, simulated(12, 3, false), opt) })
	}
}

// storedRuns are the options of the sample checkpoints, by path.
func storedRuns(tb testing.TB) (*coalescent.Phylogeny, map[string]Options) {
	clock := &Clock{Dates: []seq.Date{{Earliest: 0, Latest: 1}, {Earliest: 1, Latest: 1}, {}, {}}, Rate: 1}
	return coaltest.Phylogeny(tb, false, "110", "100", "001", "000"), map[string]Options{
		"testdata/checkpoint-v1.bin":       {Seed: 1, Chains: 1},
		"testdata/checkpoint-v1-dated.bin": {Seed: 1, Chains: 1, Clock: clock, Prior: must(coalescent.NewSkygrid(3, 2))},
	}
}

func TestStoredCheckpoint(t *testing.T) {
	data, runs := storedRuns(t)
	for path, opt := range runs {
		if _, err := os.Stat(path); err != nil && *update {
			if err := os.WriteFile(path, interrupted(t, data, opt, true), 0o666); err != nil {
				t.Fatal(err)
			}
		}
		opt.Resume = must(os.ReadFile(path))
		if res, err := Run(context.Background(), data, opt); err != nil || !res.Converged {
			t.Errorf("%v, error %v", res, err)
		}
		opt.Seed++
		if _, err := Run(context.Background(), data, opt); !errors.Is(err, ErrOtherRun) {
			t.Errorf("another seed: error %v, want %v", err, ErrOtherRun)
		}
		opt.Resume = opt.Resume[:len(opt.Resume)/2]
		if _, err := Run(context.Background(), data, opt); !errors.Is(err, store.ErrDamaged) {
			t.Errorf("half a file: error %v, want %v", err, store.ErrDamaged)
		}
	}
}

func FuzzCheckpoint(f *testing.F) {
	data, runs := storedRuns(f)
	for path := range runs {
		f.Add(must(checkpointFormat.ReadBinary(bytes.NewReader(must(os.ReadFile(path))))))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		var checkpoint bytes.Buffer
		if err := checkpointFormat.WriteBinary(&checkpoint, payload); err != nil {
			t.Fatal(err)
		}
		for _, opt := range runs {
			opt.Resume = checkpoint.Bytes()
			if r, err := newRun(data, opt); err == nil {
				r.chains[0].Advance(3)
				if tips := r.chains[0].Draw().Genealogy.NumTips(); tips != data.NumTips() {
					t.Errorf("a draw of %d tips after %v", tips, r.result())
				}
			}
		}
	})
}

// A chain that is rebuilt from its state has every table computed afresh, so the
// two can stay equal only if the moves keep theirs right.
func checkAgainstFresh(t *testing.T, data *coalescent.Phylogeny, opt Options, c *Chain) {
	t.Helper()
	for cycle := range 100 {
		fresh := must(restoreChain(data, opt, 0, c.state()))
		c.Advance(1)
		fresh.Advance(1)
		got, want := c.Draw(), fresh.Draw()
		if err := got.Genealogy.Validate(); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("cycle %d: error %v\n got %v\nwant %v", cycle, err, got.Genealogy, want.Genealogy)
		}
		shown := must(coalescent.NewPhylogeny(data.NumTips(), got.Genealogy.Carriers(), data.Rooted()))
		if !slices.Equal(distances(shown), distances(data)) {
			t.Fatalf("cycle %d: the tree no longer fits the data", cycle)
		}
	}
	if allocations := testing.AllocsPerRun(20, func() { c.Advance(1) }); allocations > 0 {
		t.Errorf("%g allocations in a cycle", allocations)
	}
}

// distances counts the sites between each pair of tips.
func distances(p *coalescent.Phylogeny) []int {
	var all []int
	for i := range p.NumTips() {
		for j := range i {
			steps := 0
			for a, b := p.Genotype(i), p.Genotype(j); a != b; steps++ {
				a, b = max(a, b), min(a, b)
				a, _ = p.Parent(a)
			}
			all = append(all, steps)
		}
	}
	return all
}

func TestIncrementalStateMatchesFresh(t *testing.T) {
	for _, v := range variants[:2] {
		for i, opt := range []Options{{}, {Groups: 5}, {FixedSizes: []float64{6}}} {
			data := simulated(50, 6, i == 1)
			opt.Sampler = v.sampler
			checkAgainstFresh(t, data, opt, v.chain(t, data, opt))
		}
	}
}

func TestSliderTracksTheExponent(t *testing.T) {
	data := simulated(30, 6, false)
	s := variants[0].chain(t, data, Options{}).sampler.(*treeSampler).pacer.(*intervalPacer)
	exponent := func() (sum float64) {
		start := 0.0
		for j, end := range s.tree.times {
			sum += s.rates[j] * (end - start)
			start = end
		}
		return sum
	}
	for range 200 {
		before := exponent()
		v := s.tree.byRank[s.tree.rng.intN(28)]
		change := s.move(v, s.tree.rng.uniform()*s.tree.times[28])
		if want := exponent() - before; math.Abs(change-want) > 1e-9 || !slices.IsSorted(s.tree.times) {
			t.Fatalf("change %g, want %g; times %v", change, want, s.tree.times)
		}
	}
}

func TestHistoryStaysBoundedAndEven(t *testing.T) {
	h := newHistory(2, 1000)
	for i := range 20 * h.Capacity {
		h.add([]Draw{{Cycle: i}, {Cycle: i, Chain: 1}})
	}
	if len(h.Draws) > 2*h.Capacity || len(h.Draws) < h.Capacity {
		t.Fatalf("%d draws with room for %d rows", len(h.Draws), h.Capacity)
	}
	for i, d := range h.Draws {
		if d.Cycle != i/2*h.Stride || d.Chain != i%2 {
			t.Fatalf("draw %d is %+v at a stride of %d", i, d, h.Stride)
		}
	}
}

func BenchmarkCycle(b *testing.B) {
	for name, opt := range map[string]Options{"skyline": {}, "fixed": {FixedSizes: []float64{16}}, "paper": {Sampler: Paper}} {
		b.Run(name, func(b *testing.B) {
			c := must(NewChain(simulated(128, 16, false), opt, 0))
			b.ReportAllocs()
			for b.Loop() {
				c.Advance(1)
			}
		})
	}
}
