package em

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/seq"
)

type substReference struct {
	Inputs []struct {
		Name    string
		Classes []struct {
			V, W []float64
			U    [][]float64
		}
	}
	Steps []struct {
		Regime, Input string
		Classes       []int
		Given         struct {
			S0, A, Alpha []float64
			B            float64
			ScaleA       float64 `json:"scale_a"`
		}
		Pi, S                          [][]float64
		Scale, Kappa, Omega, Objective float64
	}
}

func (r substReference) stats(input string, classes ...int) (stats []ctmc.Stats) {
	for _, in := range r.Inputs {
		if in.Name == input {
			for _, k := range classes {
				c := in.Classes[k]
				stats = append(stats, ctmc.Stats{Start: c.V, Dwell: c.W, Jumps: slices.Concat(c.U...)})
			}
		}
	}
	return stats
}

func loadSubstReference(tb testing.TB) substReference {
	return testenv.JSON[substReference](tb, "testdata/subst_mstep.json")
}

// substMust unwraps a call that cannot fail on a test's inputs.
func substMust[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var (
	standardCodons = substMust(seq.Codons(1))
	alphabetOfSize = map[int]*seq.Alphabet{4: seq.DNA, 20: seq.Protein, 61: standardCodons}
)

func wantRelative(t *testing.T, what string, tol float64, got, want []float64) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(tol, 0)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestSubstReference(t *testing.T) {
	constraints := map[string]Constraint{
		"JC69":                  {Exchange: EqualExchange, Freqs: FixedFreqs},
		"K80":                   {Exchange: KappaExchange, Freqs: FixedFreqs},
		"F81":                   {Exchange: EqualExchange},
		"HKY85":                 {Exchange: KappaExchange},
		"GTR":                   {},
		"GTR MAP":               {},
		"GTR fixed pi":          {Freqs: FixedFreqs},
		"GY94 scale 1 fixed pi": {Exchange: CodonRatioExchange, Freqs: FixedFreqs},
		"GY94 fixed pi":         {Exchange: CodonExchange, Freqs: FixedFreqs},
		"GY94 F61":              {Exchange: CodonExchange},
		"GY94 F3x4":             {Exchange: CodonExchange, Freqs: F3x4Freqs},
		"GY94 F1x4":             {Exchange: CodonExchange, Freqs: F1x4Freqs},
		"scale":                 {Exchange: ScaledExchange, Freqs: FixedFreqs},
		"scale MAP":             {Exchange: ScaledExchange, Freqs: FixedFreqs},
		"shared scale":          {Exchange: ScaledExchange, Freqs: FixedFreqs, SharedExchange: true},
		"scale and pi":          {Exchange: ScaledExchange},
		"tied pi":               {FreqBlocks: []int{7, 7}},
		"tied pi and scales":    {Exchange: ScaledExchange, FreqBlocks: []int{0, 0}},
		"shared S, own pi":      {SharedExchange: true},
	}
	ref := loadSubstReference(t)
	for _, want := range ref.Steps {
		t.Run(fmt.Sprint(want.Regime, "/", want.Input, want.Classes), func(t *testing.T) {
			c, ok := constraints[want.Regime]
			if !ok {
				t.Fatal("no constraint")
			}
			var freqs []float64
			if c.Freqs == FixedFreqs {
				freqs = want.Pi[0]
			}
			start := substMust(ctmc.New(alphabetOfSize[len(want.Pi[0])], want.Given.S0, freqs))
			prior, objective := SubstPrior{Freqs: want.Given.Alpha, Jumps: want.Given.A, Dwell: want.Given.B}, 0.0
			if want.Given.ScaleA > 0 {
				prior = ScalePrior(start, want.Given.ScaleA, want.Given.B)
				objective = -want.Given.B - prior.logDensity(start) // the constant, found at σ = 1
			}
			stats := ref.stats(want.Input, want.Classes...)
			got := substMust(MaximizeClasses(slices.Repeat([]*ctmc.Model{start}, len(stats)), stats, c, prior))
			for k, m := range got {
				objective += substObjective(m, stats[k], prior)
				wantRelative(t, "frequencies", 1e-8, m.Freqs(), want.Pi[k%len(want.Pi)])
				if want.S != nil {
					wantRelative(t, "exchangeabilities", 1e-8, m.Exchange(), want.S[k%len(want.S)])
					continue
				}
				kappa, _ := m.Kappa()
				omega, _ := m.Omega()
				scale := m.Exchange()[slices.Index(ctmc.Changes(standardCodons), 0)]
				wantRelative(t, "scale, κ, ω", 1e-8, []float64{scale, kappa, omega}, []float64{want.Scale, want.Kappa, want.Omega})
			}
			wantRelative(t, "objective", 1e-8, []float64{objective}, []float64{want.Objective})
		})
	}
}

// stationaryStats returns what m is expected to do in a time t, for which m is
// the exact maximum.
func stationaryStats(m *ctmc.Model, sites, t float64) ctmc.Stats {
	n := m.Size()
	s := ctmc.NewStats(n)
	floats.AddScaled(s.Start, sites, m.Freqs())
	floats.AddScaled(s.Dwell, sites*t, m.Freqs())
	for ij, rate := range m.Rates() {
		s.Jumps[ij] = s.Dwell[ij/n] * max(rate, 0)
	}
	return s
}

func TestSubstRecoversTheModelOfItsStatistics(t *testing.T) {
	skewed := []float64{0.5, 0.05, 0.15, 0.3}
	mito := substMust(seq.Codons(2))
	f3x4 := substMust(ctmc.CodonFreqs(mito, [3][4]float64{{4, 3, 2, 1}, {1, 2, 1, 5}, {9, 8, 1, 4}}))
	for _, test := range []struct {
		truth *ctmc.Model
		c     Constraint
	}{
		{substMust(ctmc.New(seq.DNA, []float64{1, 4, 1, 1, 9, 1}, skewed)), Constraint{Exchange: GroupedExchange, Groups: []int{-3, 8, -3, -3, 2, -3}}},
		{substMust(ctmc.New(seq.DNA, nil, skewed)), Constraint{Exchange: FixedExchange}},
		{substMust(ctmc.New(mito, nil, f3x4)), Constraint{Exchange: FixedExchange, Freqs: F3x4Freqs}},
		{substMust(ctmc.GY94(mito, 12, 0.04, f3x4)), Constraint{Exchange: CodonExchange, Freqs: F3x4Freqs}},
		{ctmc.WAG(), Constraint{}},
	} {
		start := substMust(ctmc.New(test.truth.Alphabet(), nil, nil))
		got := substMust(MaximizeSubst(start, stationaryStats(test.truth, 1000, 2), test.c, SubstPrior{}))
		wantRelative(t, "rates", 1e-9, got.Rates(), test.truth.Rates())
	}
}

func TestSubstClassRates(t *testing.T) {
	shape := substMust(ctmc.GTR(seq.DNA, []float64{1, 5, 2, 0.5, 7, 1}, nil))
	var truth, start []*ctmc.Model
	var stats []ctmc.Stats
	for k, freqs := range [][]float64{{0.1, 0.2, 0.3, 0.4}, {0.4, 0.4, 0.1, 0.1}, {0.1, 0.2, 0.3, 0.4}} {
		m := substMust(substMust(shape.With(nil, freqs)).Scaled(math.Pow(3, float64(k-1))))
		truth, stats = append(truth, m), append(stats, stationaryStats(m, 100, 1))
		start = append(start, substMust(ctmc.JC69(seq.DNA).Scaled(math.Pow(3, float64(k-1)))))
	}
	for name, got := range map[string][]*ctmc.Model{
		"free rates": substMust(MaximizeClasses(slices.Repeat(start[:1], 3), stats,
			Constraint{SharedExchange: true, ClassRates: true, FreqBlocks: []int{0, 1, 0}}, SubstPrior{})),
		"kept rates": substMust(MaximizeClasses(start, stats, Constraint{SharedExchange: true}, SubstPrior{})),
	} {
		for k := range got {
			wantRelative(t, name, 1e-9, got[k].Rates(), truth[k].Rates())
		}
	}
}

func TestSubstPriorCountsOnceWhenShared(t *testing.T) {
	whole := loadSubstReference(t).stats("skewed", 0)[0]
	half := whole.Clone()
	half.Scale(0.5)
	start := substMust(ctmc.HKY85(4, []float64{0.1, 0.2, 0.3, 0.4}))
	prior := PriorAround(start, 30, 10)
	want := substMust(MaximizeSubst(start, whole, Constraint{}, prior))
	tied := Constraint{SharedExchange: true, FreqBlocks: []int{0, 0}}
	for _, got := range substMust(MaximizeClasses([]*ctmc.Model{start, start}, []ctmc.Stats{half, half}, tied, prior)) {
		wantRelative(t, "rates", 1e-10, got.Rates(), want.Rates())
	}
}

func TestSubstPriorAloneGivesItsMode(t *testing.T) {
	sparse := ctmc.WAG().Exchange()
	sparse[3] = 0
	start := substMust(ctmc.WAG().With(sparse, nil))
	got := substMust(MaximizeSubst(start, ctmc.NewStats(20), Constraint{}, PriorAround(ctmc.LG(), 20, 5)))
	wantRelative(t, "rates", 1e-12, got.Rates(), ctmc.LG().Rates())
}

func TestSubstSparseStatistics(t *testing.T) {
	start := substMust(ctmc.HKY85(2, nil))
	still := ctmc.NewStats(4)
	still.Start[0], still.Dwell[0] = 5, 1
	if got := substMust(MaximizeSubst(start, still, Constraint{}, SubstPrior{})); got != start {
		t.Error("statistics without a jump changed the model")
	}

	// Only A and G are ever seen.
	purines := stationaryStats(substMust(ctmc.HKY85(2, []float64{0.3, 0, 0.7, 0})), 100, 1)
	got := substMust(MaximizeSubst(start, purines, Constraint{}, SubstPrior{}))
	wantRelative(t, "frequencies", 1e-6, got.Freqs(), []float64{0.3, 1e-10, 0.7, 1e-10})
	if slices.Min(got.Exchange()) <= 0 {
		t.Errorf("exchangeabilities %v, want positive ones", got.Exchange())
	}
	removed := substMust(start.With(nil, []float64{0.5, 0, 0.5, 0}))
	got = substMust(MaximizeSubst(removed, purines, Constraint{}, SubstPrior{}))
	wantRelative(t, "frequencies", 1e-10, got.Freqs(), []float64{0.3, 0, 0.7, 0})

	// A class that no site belongs to stays as it is.
	for _, c := range []Constraint{{}, {FreqBlocks: []int{0, 1}}} {
		classes := substMust(MaximizeClasses([]*ctmc.Model{start, start}, []ctmc.Stats{purines, ctmc.NewStats(4)}, c, SubstPrior{}))
		wantRelative(t, "empty class", 1e-15, classes[1].Rates(), start.Rates())
	}
}

func BenchmarkMaximizeSubst(b *testing.B) {
	ref := loadSubstReference(b)
	for _, test := range [][2]string{{"HKY85", "dna"}, {"GTR", "protein"}, {"GY94", "codon"}} {
		s := ref.stats(test[1], 0)[0]
		m, c, err := StartSubst(test[0], alphabetOfSize[len(s.Start)], s.Start)
		if err != nil {
			b.Fatal(err)
		}
		b.Run(test[0], func(b *testing.B) {
			for b.Loop() {
				substMust(MaximizeSubst(m, s, c, SubstPrior{}))
			}
		})
	}
}
