package ctmc

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/ramus-phylo/ramus/internal/dense"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.HasPrefix(err.Error(), "ctmc: ") || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestImpossibleParameters(t *testing.T) {
	for want, err := range map[string]error{
		"needs an alphabet":                       errorOf(New(nil, nil, nil)),
		"got 2 exchangeabilities, want 6":         errorOf(GTR(seq.DNA, []float64{1, 2}, nil)),
		"number 1 of the exchangeabilities is -1": errorOf(New(seq.Binary, []float64{-1}, nil)),
		"number 2 of the frequencies is NaN":      errorOf(F81(seq.Binary, []float64{1, math.NaN()})),
		"add up to 100":                           errorOf(HKY85(2, []float64{25, 25, 25, 25})),
		"kappa is +Inf":                           errorOf(K80(math.Inf(1))),
		"omega is -1":                             errorOf(GY94(standardCode, 1, -1, nil)),
		"GY94 needs a codon alphabet, not dna":    errorOf(Named("gy", seq.DNA)),
		"no sense codon":                          errorOf(F3x4(standardCode, make([]float64, 61))),
		"for the protein alphabet, not for dna":   errorOf(Named("LG", seq.DNA)),
		"missing.dat":                             errorOf(Named("missing.dat", nil)),
		`unknown model "LGG"`:                     errorOf(Named("LGG", nil)),
	} {
		wantError(t, err, want)
	}
	if _, err := Named("LGG", nil); !errors.Is(err, ErrUnknownModel) {
		t.Errorf("got %v, want ErrUnknownModel", err)
	}
}

func TestNamed(t *testing.T) {
	for name, want := range map[string]string{
		"jc": "JC69 dna", "Poisson": "JC69 protein", "k2p": "K80 dna", "f81": "F81 dna", "hky": "HKY85 dna",
		"gtr": "GTR dna", "gy94": "GY94 codon", "lg": "LG protein", "Wag": "WAG protein", "JTT": "JTT protein",
		"matrices/wag.dat": "wag.dat protein", "testdata/model-v1.json": "HKY85 dna",
	} {
		m := must(Named(name, nil))
		if got := m.Name() + " " + m.Alphabet().Name(); got != want || math.Abs(m.MeanRate()-1) > 1e-13 {
			t.Errorf("%s gives %s with mean rate %g, want %s", name, got, m.MeanRate(), want)
		}
	}
}

func TestK80ClosedForm(t *testing.T) {
	const kappa, time = 5.0, 0.3
	beta := time / (kappa + 2)
	tv := (1 - math.Exp(-4*beta)) / 4
	ts := (1+math.Exp(-4*beta))/4 - math.Exp(-2*(kappa+1)*beta)/2
	wantClose(t, "P from C", must(K80(kappa)).Transition(nil, time)[4:8], []float64{tv, 1 - ts - 2*tv, tv, ts}, 0, 1e-14)
}

func TestModelKeepsItsOwnParameters(t *testing.T) {
	exchange, freqs := []float64{2}, []float64{0.25, 0.75}
	m := must(New(seq.Binary, exchange, freqs))
	exchange[0], freqs[0], m.Freqs()[1], m.Exchange()[0] = 9, 9, 9, 9
	wantClose(t, "parameters", append(m.Exchange(), m.Freqs()...), []float64{2, 0.25, 0.75}, 0, 0)
	values, left, right := m.Eigen()
	q := make([]float64, 4)
	dense.MulDiag(q, left, values, right, 2)
	wantClose(t, "Q", q, []float64{-1.5, 1.5, 0.5, -0.5}, 1e-15, 0)
}

func TestGY94ForEveryCode(t *testing.T) {
	bases := [3][4]float64{{0.1, 0.2, 0.3, 0.4}, {0.4, 0.3, 0.25, 0.05}, {0.7, 0, 0.2, 0.1}}
	for _, table := range seq.GeneticCodes() {
		a := must(seq.Codons(table))
		m := must(GY94(a, 3, 0.2, must(CodonFreqs(a, bases))))
		kappa, _ := m.Kappa()
		omega, _ := m.Omega()
		wantClose(t, a.Name(), []float64{kappa, omega, m.MeanRate()}, []float64{3, 0.2, 1}, 0, 1e-13)
		got, _ := m.BaseFreqs()
		for position := range got {
			wantClose(t, a.Name()+" bases", got[position][:], bases[position][:], 1e-12, 0)
		}
	}
	// ATA and ATG are both methionine in mitochondria.
	for table, want := range map[int]float64{1: 3 * 0.2, 2: 3} {
		a := must(seq.Codons(table))
		s := must(a.Encode("ATAATGGCAGCC"))
		q, n := must(GY94(a, 3, 0.2, nil)).Rates(), seq.Symbol(a.Size())
		wantClose(t, "ATA to ATG", []float64{q[s[0]*n+s[1]] / q[s[2]*n+s[3]]}, []float64{want}, 0, 1e-14)
	}
}

func TestCountedCodonFreqs(t *testing.T) {
	s := must(standardCode.Encode("AACCCCACC"))
	counts := make([]float64, 61)
	counts[s[0]], counts[s[1]] = 3, 1
	wantClose(t, "F3x4 of ACC", must(F3x4(standardCode, counts))[s[2]:][:1], []float64{0.75 * 0.25}, 1e-15, 0)
	wantClose(t, "F1x4 of ACC", must(F1x4(standardCode, counts))[s[2]:][:1], []float64{0.125}, 1e-15, 0)
}

func TestSimulatedTipsFollowTheModel(t *testing.T) {
	const sites = 50000
	m := must(GTR(seq.DNA, []float64{1, 5, 2, 0.5, 7, 1}, []float64{0.4, 0.1, 0.2, 0.3}))
	phylogeny := must(tree.Parse("((a:0.1,b:0):0.2,c:0.3);"))
	rows := must(m.Simulate(rand.New(rand.NewPCG(1, 2)), phylogeny, sites))
	tip := must(phylogeny.TipIndex())
	if !slices.Equal(rows[tip["b"]], rows[phylogeny.Parents()[tip["b"]]]) {
		t.Error("a sequence changed on a branch of length 0")
	}
	seen, want := make([]float64, 16), m.Transition(nil, 0.6)
	for i, from := range rows[tip["a"]] {
		seen[4*from+rows[tip["c"]][i]]++
	}
	for i := range 4 {
		floats.Scale(sites*m.Freq(i), want[4*i:][:4])
	}
	if chi2 := stat.ChiSquare(seen, want); chi2 > (distuv.ChiSquared{K: 15}).Quantile(0.999) {
		t.Errorf("χ² = %g on 15 degrees of freedom", chi2)
	}
	wantError(t, errorOf(m.Simulate(nil, must(tree.Parse("(a:1,b);")), 1)), "length")
	wantError(t, errorOf(m.Simulate(nil, phylogeny, -1)), "-1 sites")
}

func TestEvolveKeepsGapsAndAmbiguity(t *testing.T) {
	row := must(seq.DNA.Encode("-NR"))
	JC69(seq.DNA).Evolve(rand.New(rand.NewPCG(1, 2)), row, row, 10)
	if got := seq.DNA.Decode(row); got != "-NR" {
		t.Errorf("got %s", got)
	}
}

func TestBadTimesGiveNoPlausibleResult(t *testing.T) {
	for _, m := range []*Model{JC69(seq.DNA), must(Named("GY94", nil))} {
		for _, time := range []float64{-0.1, math.Inf(-1), math.NaN()} {
			row := []seq.Symbol{0, seq.Gap}
			if m.Evolve(nil, row, row, time); row[0] != m.Alphabet().Unknown() || row[1] != seq.Gap {
				t.Errorf("%s: evolving over %g gives %v", m.Name(), time, row)
			}
			ratios, dp, d2p := m.Transition(nil, 1), m.Rates(), m.Rates()
			bridge, stats := NewBridge(m), NewStats(m.Size())
			bridge.AddRatios(ratios, 1, time)
			bridge.AddTo(&stats)
			m.Derivatives(ratios, dp, d2p, time)
			for _, v := range []float64{stats.Dwell[0], stats.Jumps[1], ratios[1], dp[1], d2p[1]} {
				if !math.IsNaN(v) {
					t.Errorf("%s: time %g gives %g, want NaN", m.Name(), time, v)
				}
			}
		}
	}
}
