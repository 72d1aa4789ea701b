package em

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
)

func TestStartSubst(t *testing.T) {
	for _, test := range []struct {
		name, wantName string
		a              *seq.Alphabet
		want           Constraint
	}{
		{"jc", "JC69", seq.Protein, Constraint{Exchange: EqualExchange, Freqs: FixedFreqs}},
		{"K80", "K80", seq.DNA, Constraint{Exchange: KappaExchange, Freqs: FixedFreqs}},
		{"F81", "F81", seq.DNA, Constraint{Exchange: EqualExchange}},
		{"hky", "HKY85", seq.DNA, Constraint{Exchange: KappaExchange}},
		{"GTR", "GTR", seq.Protein, Constraint{}},
		{"gtr+fq", "GTR+FQ", seq.DNA, Constraint{Freqs: FixedFreqs}},
		{"LG", "LG", seq.Protein, Constraint{Exchange: ScaledExchange, Freqs: FixedFreqs}},
		{"LG+FO", "LG+FO", seq.Protein, Constraint{Exchange: ScaledExchange}},
		{"../ctmc/matrices/wag.dat+F", "wag.dat+F", seq.Protein, Constraint{Exchange: ScaledExchange, Freqs: FixedFreqs}},
		{"../ctmc/testdata/model-v1.json", "HKY85", seq.DNA, Constraint{Exchange: ScaledExchange, Freqs: FixedFreqs}},
		{"GY94", "GY94", standardCodons, Constraint{Exchange: CodonExchange, Freqs: F3x4Freqs}},
		{"GY+F3x4", "GY94+F3X4", standardCodons, Constraint{Exchange: CodonExchange, Freqs: FixedFreqs}},
		{"GY+F1X4ML", "GY94+F1X4ML", standardCodons, Constraint{Exchange: CodonExchange, Freqs: F1x4Freqs}},
		{"GY+F61ML", "GY94+F61ML", standardCodons, Constraint{Exchange: CodonExchange}},
	} {
		counts := slices.Repeat([]float64{5}, test.a.Size())
		counts[0] = 0
		m, c, err := StartSubst(test.name, test.a, counts)
		if err != nil {
			t.Fatal(err)
		}
		if m.Name() != test.wantName || !cmp.Equal(c, test.want) || math.Abs(m.MeanRate()-1) > 1e-13 {
			t.Errorf("%s gives %s with mean rate %g and %+v", test.name, m.Name(), m.MeanRate(), c)
		}
		if c.Freqs != FixedFreqs && m.Freq(0) == 0 {
			t.Errorf("%s starts a fitted frequency at 0", test.name)
		}
	}
	m, _, err := StartSubst("HKY+F", nil, []float64{1, 0, 3, 4})
	if err != nil {
		t.Fatal(err)
	}
	wantRelative(t, "counted frequencies", 1e-9, m.Freqs(), []float64{0.125, 1e-10, 0.375, 0.5})
}

func TestSubstErrors(t *testing.T) {
	start := func(name string, counts ...float64) error {
		_, _, err := StartSubst(name, seq.DNA, counts)
		return err
	}
	dna, empty := ctmc.JC69(seq.DNA), ctmc.NewStats(4)
	maximize := func(m *ctmc.Model, s ctmc.Stats, c Constraint, prior SubstPrior) error {
		_, err := MaximizeSubst(m, s, c, prior)
		return err
	}
	broken := ctmc.NewStats(4)
	broken.Dwell[1] = math.NaN()
	for want, err := range map[string]error{
		"the options are +FQ":           start("HKY+G4"),
		"no residues to count":          start("HKY+F"),
		"got 1 counts of states":        start("HKY", 1),
		"F3x4 needs a codon alphabet":   start("HKY+F3X4ML"),
		"need a model":                  maximize(nil, empty, Constraint{}, SubstPrior{}),
		"got 4 start counts, want 20":   maximize(ctmc.LG(), empty, Constraint{}, SubstPrior{}),
		"dwell times is NaN":            maximize(dna, broken, Constraint{}, SubstPrior{}),
		"need the dna alphabet":         maximize(ctmc.LG(), ctmc.NewStats(20), Constraint{Exchange: KappaExchange}, SubstPrior{}),
		"need a codon alphabet":         maximize(dna, empty, Constraint{Freqs: F1x4Freqs}, SubstPrior{}),
		"0 labels for 6 pairs":          maximize(dna, empty, Constraint{Exchange: GroupedExchange}, SubstPrior{}),
		"2 labels for 1 classes":        maximize(dna, empty, Constraint{FreqBlocks: []int{0, 0}}, SubstPrior{}),
		"frequency counts is -0.25":     maximize(dna, empty, Constraint{}, PriorAround(dna, -1, 0)),
		"got 190 prior's jump counts, ": maximize(dna, empty, Constraint{}, PriorAround(ctmc.LG(), 1, 1)),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
}

// EM on a few pairs of states, which leaves most parameters with little or no
// evidence, must never lower their penalized likelihood.
func TestSubstEMNeverDescends(t *testing.T) {
	names := []string{"JC69", "K80", "F81", "HKY85", "HKY85+F", "GTR", "GTR+FQ", "LG+FO"}
	codonNames := []string{"GY94", "GY94+F1X4ML", "GY94+F61ML", "GY94+F"}
	rapid.Check(t, func(t *rapid.T) {
		rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		name := names[rng.IntN(len(names))]
		if rng.IntN(20) == 0 { // these are slower
			name = codonNames[rng.IntN(len(codonNames))]
		}
		base, _, _ := strings.Cut(name, "+")
		truth, time := substMust(ctmc.Named(base, nil)), math.Pow(10, 1-3*rng.Float64())
		n := truth.Size()
		counts, composition := make([]float64, n*n), make([]float64, n)
		from := make([]seq.Symbol, 1+rng.IntN(1<<rng.IntN(10)))
		for i := range from {
			from[i] = truth.Draw(rng)
		}
		to := slices.Clone(from)
		truth.Evolve(rng, to, from, time)
		for i := range from {
			counts[int(from[i])*n+int(to[i])]++
			composition[from[i]]++
			composition[to[i]]++
		}
		m, c, err := StartSubst(name, nil, composition)
		if err != nil {
			t.Fatal(err)
		}
		prior, last := PriorAround(m, float64(rng.IntN(2)), float64(rng.IntN(2))), math.Inf(-1)
		for step := range 4 {
			objective := prior.logDensity(m)
			for ij, p := range m.Transition(nil, time) {
				objective += countTimesLog(counts[ij], m.Freq(ij/n)*p)
			}
			if !(objective >= last-1e-7-1e-14*math.Abs(last)) {
				t.Fatalf("%s, step %d: the objective went from %.12g to %.12g", name, step, last, objective)
			}
			last = objective
			bridge, s := ctmc.NewBridge(m), ctmc.NewStats(n)
			if err := bridge.Add(counts, time); err != nil {
				t.Fatalf("%s, step %d: %v", name, step, err)
			}
			bridge.AddTo(&s)
			m = substMust(MaximizeSubst(m, s, c, prior))
		}
	})
}
