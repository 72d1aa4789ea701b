package ctmc

import (
	"bytes"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/floats/scalar"

	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

func TestGammaRates(t *testing.T) {
	type reference struct {
		Alpha float64
		K     int
		Rates []float64
	}
	for _, want := range testenv.JSON[[]reference](t, "testdata/gamma.json") {
		got := sure(GammaRates(want.Alpha, want.K))
		if !floats.EqualFunc(got, want.Rates, func(x, y float64) bool { return scalar.EqualWithinRel(x, y, 1e-9) }) {
			t.Errorf("shape %g: got %v, want %v", want.Alpha, got, want.Rates)
		}
	}
	for _, alpha := range floats.LogSpan(make([]float64, 30), MinGammaShape*1.000001, MaxGammaShape/1.000001) {
		for _, k := range []int{1, 2, 5, MaxRateClasses} {
			rates := sure(GammaRates(alpha, k))
			if !slices.IsSorted(rates) || !(rates[0] > 0) || !near(floats.Sum(rates), float64(k), 1e-12) {
				t.Errorf("shape %g: rates %v", alpha, rates)
			}
		}
	}
	for _, alpha := range []float64{0, 1e6, math.NaN()} {
		if _, err := GammaRates(alpha, 4); err == nil {
			t.Errorf("shape %g was accepted", alpha)
		}
	}
}

func TestProfiles(t *testing.T) {
	for n := 10; n <= 60; n += 10 {
		if m := sure(Profiles(LG(), n)); m.Len() != n || !near(m.MeanRate(), 1, 1e-12) {
			t.Errorf("C%d has %d classes and mean rate %g", n, m.Len(), m.MeanRate())
		}
	}
	if _, err := Profiles(LG(), 1); err == nil {
		t.Error("C1 was accepted")
	}
}

func TestMixtureFile(t *testing.T) {
	sample := sure(os.ReadFile("testdata/mixture-v1.json"))
	m := sure(ReadMixture(bytes.NewReader(sample)))
	if c := m.Class(4); m.Len() != 6 || m.Matrices().Len() != 2 || c.Rate != 2 || c.Weight != 0.75*0.25 || c.Model.Freq(3) != 0.4 {
		t.Errorf("read %d classes, the fifth being %+v", m.Len(), c)
	}
	var first, second bytes.Buffer
	if err := WriteMixture(&first, m.Normalized()); err != nil {
		t.Fatal(err)
	}
	again := sure(ReadMixture(bytes.NewReader(first.Bytes())))
	if err := WriteMixture(&second, again); err != nil || first.String() != second.String() || !near(again.MeanRate(), 1, 1e-14) {
		t.Errorf("%v: wrote\n%s\nand then\n%s", err, &first, &second)
	}
	for _, edit := range [][2]string{{`"rate": 2`, `"rate": -2`}, {`"rate": 2`, `"rate": null`}, {"0.4", "0.9"}, {`"classes"`, `"other"`}, {`"dna"`, `"protein"`}} {
		if _, err := ReadMixture(strings.NewReader(strings.Replace(string(sample), edit[0], edit[1], 1))); err == nil {
			t.Errorf("%s was accepted", edit[1])
		}
	}
}

func TestReadModelRefusesRates(t *testing.T) {
	var file bytes.Buffer
	if err := WriteMixture(&file, sure(LG().Mixture().WithRates([]float64{0.5, 1.5}, nil))); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadModel(&file); err == nil || !strings.Contains(err.Error(), "rate variation") {
		t.Errorf("got %v", err)
	}
}

// Each pattern of two tips must be as frequent as pruning says.
func TestMixtureSimulate(t *testing.T) {
	const sites = 20000
	m := sure(ReadMixture(bytes.NewReader(sure(os.ReadFile("testdata/mixture-v1.json")))))
	pair := sure(tree.Parse("(a:0.4,b:0.3);"))
	p := history{pair, m, sure(m.Simulate(rand.New(rand.NewPCG(1, 2)), pair, sites))}.pruner(1)
	logLikelihoods, chiSquare := sure(p.Sites(t.Context(), m, nil)).LogLikelihoods, 0.0
	for pattern, count := range p.data.counts {
		expected := sites * math.Exp(logLikelihoods[slices.Index(p.data.ofSite, pattern)])
		chiSquare += (count - expected) * (count - expected) / expected
	}
	if p.data.Len() != 16 || chiSquare > 37.7 { // the 0.999 quantile for 15 degrees of freedom
		t.Errorf("%d patterns, chi-square %g", p.data.Len(), chiSquare)
	}
}

func TestPatterns(t *testing.T) {
	p := sure(NewPatterns(alignmentOf("a AAAC-R", "b AAAGNA", "c A-NG?A"), seq.DNA))
	if p.Len() != 5 || p.Sites() != 6 || p.ConstantSites() != 5 {
		t.Errorf("%d patterns, %d sites, %d constant", p.Len(), p.Sites(), p.ConstantSites())
	}
	// The R is shared 9 to 2, like the plain A and G.
	if got, want := p.Freqs(), []float64{(9 + 9.0/11) / 13, 1.0 / 13, (2 + 2.0/11) / 13, 0}; !floats.EqualApprox(got, want, 1e-12) {
		t.Errorf("frequencies %v, want %v", got, want)
	}
}

func TestDistances(t *testing.T) {
	h := manyPatterns(JC69(seq.Protein), 4, 200)
	h.rows[3][7], h.rows[4][150] = seq.Gap, seq.Protein.Unknown()
	data := h.pruner(1).data
	differing := 0.0
	for site, s := range h.rows[3] {
		if s != h.rows[4][site] && site != 7 && site != 150 {
			differing++
		}
	}
	b := 1 - floats.Dot(data.Freqs(), data.Freqs())
	if got, want := data.Distances()(0, 1), -b*math.Log(1-differing/198/b); !near(got, want, 1e-12) {
		t.Errorf("distance %g, want %g", got, want)
	}
	if got := sure(NewPatterns(alignmentOf("a ACGT", "b CATG"), seq.DNA)).Distances()(0, 1); got != maxDistance {
		t.Errorf("unrelated rows are %g apart", got)
	}
}
