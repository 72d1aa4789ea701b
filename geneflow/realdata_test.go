package geneflow

import (
	"io"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/optimize"
)

// expected holds results of independent implementations in Python. Aphid's
// posteriors are those of its C program.
type expected struct {
	Dropped    map[string]int
	Topologies [4]int

	AtPoint, AtPointFine float64
	Gradient, FirstLoci  []float64
	Posteriors           [][]float64

	LogLikelihood, Null, LR, AsymmetryP float64
	Estimates                           map[Quantity]float64
	Intervals                           map[Quantity][2]float64
	Concordant, Imbalance               []float64
	Dominant                            []string
}

var (
	aphidPoint = []float64{0.002, 0.004, 0.003, 0.05, 0.04, 0.03, 0.7, 0, 0.5}
	point      = []float64{
		iTau1: 0.002, iTau2: 0.004, iTheta: 0.003, iSpread: 0.2, iTime: 0.3, iSize: 0.4,
		iAB: 0.05, iAtoC: 0.01, iCtoA: 0.03, iBtoC: 0.02, iCtoB: 0.04,
	}
)

func readData(tb testing.TB, set string, model Model) Selection {
	tb.Helper()
	open := func(suffix string) io.Reader {
		file, err := os.Open(testenv.Data(tb, "genetrees/"+set+suffix))
		if err != nil {
			tb.Fatal(err)
		}
		tb.Cleanup(func() { _ = file.Close() })
		return file
	}
	taxa, err := ReadTaxa(open(".tax"))
	if err != nil {
		tb.Fatal(err)
	}
	sel, err := Select(Scan(open(".in.gz")), taxa, DefaultControl(model).Filters)
	if err != nil {
		tb.Fatal(err)
	}
	return sel
}

func eachDataSet(t *testing.T, model Model, test func(t *testing.T, set string, sel Selection, want expected)) {
	for set, want := range testenv.JSON[map[string]map[string]expected](t, "testdata/expected.json") {
		t.Run(set, func(t *testing.T) {
			sel := readData(t, set, model)
			if got, want := countTopologies(sel.Loci), want[model.String()].Topologies; got != want {
				t.Fatalf("topologies are %v, want %v", got, want)
			}
			test(t, set, sel, want[model.String()])
		})
	}
}

func near(tb testing.TB, what string, got, want, tol float64) {
	tb.Helper()
	if ok := math.Abs(got-want) <= tol; !ok {
		tb.Errorf("%s is %.10g, want %.10g ± %.2g", what, got, want, tol)
	}
}

func mustFit(tb testing.TB, loci []Locus, opt Options) Result {
	tb.Helper()
	res, err := Fit(tb.Context(), loci, opt)
	if err != nil || !res.Converged {
		tb.Fatalf("converged %t, error %v", res.Converged, err)
	}
	return res
}

// checkEstimates allows each end of an interval a share of its width.
func checkEstimates(t *testing.T, res *Result, want expected, tol, share float64) {
	t.Helper()
	for q, value := range want.Estimates {
		e, allowed := res.Estimates[q], tol
		if !q.isShare() {
			allowed *= value
		}
		near(t, string(q), e.Value, value, allowed)
		if ends, known := want.Intervals[q]; known && e.HasInterval {
			near(t, "the low end of "+string(q), e.Low, ends[0], share*(ends[1]-ends[0]))
			near(t, "the high end of "+string(q), e.High, ends[1], share*(ends[1]-ends[0]))
		}
	}
}

func checkAllIntervals(t *testing.T, res *Result) {
	t.Helper()
	for q, e := range res.Estimates {
		if e.HasInterval == e.Held {
			t.Errorf("%s: %+v; warnings: %q", q, e, res.Warnings)
		}
	}
}

func TestAphidOnData(t *testing.T) {
	eachDataSet(t, Aphid, func(t *testing.T, set string, sel Selection, want expected) {
		for f, n := range sel.Dropped {
			if name := Filter(f).String(); n != want.Dropped[name] {
				t.Errorf("%s dropped %d loci, want %d", name, n, want.Dropped[name])
			}
		}
		m := newAphid(newDataset(sel.Loci, false, 0), 2)
		opt, _ := Options{Model: Aphid}.withDefaults()
		transform, scores, grad := aphidTransform(opt), make([]float64, 7), make([]float64, 7)
		if err := transform.Scores(scores, aphidPoint); err != nil {
			t.Fatal(err)
		}
		near(t, "lnL at the point", optimize.Reparametrize(m.logLikelihood, transform)(grad, scores), want.AtPoint, 1e-6)
		for i, g := range []float64{grad[2], grad[0], grad[1], grad[3], grad[4], grad[5], grad[6]} {
			near(t, "the gradient", g, want.Gradient[i], 1e-6*math.Abs(g))
		}
		res := Result{Estimates: map[Quantity]Estimate{}}
		m.describe(&res, aphidPoint)
		for i, row := range want.Posteriors {
			for j, p := range row {
				near(t, res.Scenarios[j].Name, res.Posteriors[i][j], p, 1e-6)
			}
		}

		opt.Intervals = set != "sim_ils"
		res = mustFit(t, sel.Loci, opt)
		near(t, "lnL", res.LogLikelihood, want.LogLikelihood, 1e-3)
		checkEstimates(t, &res, want, 5e-4, 0.005)
		if opt.Intervals {
			checkAllIntervals(t, &res)
		}
		var line strings.Builder
		if err := WriteAphidLine(&line, sel.Loci, &res); err != nil {
			t.Fatal(err)
		}
		fields := strings.Split(line.String(), ",")
		if len(fields) != 41 || fields[37] != want.Dominant[0] || fields[39] != want.Dominant[1] {
			t.Fatalf("the line is %s", &line)
		}
		for i, value := range map[int]float64{
			0: float64(len(sel.Loci)), 12: want.Estimates[Theta], 24: want.Estimates[POld],
			27: want.Concordant[0], 28: want.Concordant[1], 29: want.Concordant[2],
			30: want.Estimates[ConflictILS], 33: want.Estimates[ConflictGF], 36: want.Imbalance[0], 38: want.Imbalance[1],
		} {
			got, _ := strconv.ParseFloat(fields[i], 64)
			near(t, "field "+strconv.Itoa(i+1), got, value, 5e-4)
		}
	})
}

func TestIntegratedLikelihoodOnData(t *testing.T) {
	eachDataSet(t, Integrated, func(t *testing.T, set string, sel Selection, want expected) {
		g := make([]float64, numParams)
		at := func(loci []Locus, nodes int) float64 {
			return newIntegrated(newDataset(loci, true, 0), nodes, true).logLikelihood(g, point)
		}
		if set == "hominines" {
			near(t, "lnL with 48×96 nodes", at(sel.Loci, 48), want.AtPointFine, -1e-9*want.AtPoint)
		}
		for i, value := range want.FirstLoci {
			near(t, "lnL of a locus", at(sel.Loci[i:i+1], baseNodes), value, -1e-9*value)
		}
		near(t, "lnL", at(sel.Loci, baseNodes), want.AtPoint, -1e-9*want.AtPoint)
		// The expected gradient is by τ2 − τ1 and by the shape.
		for i, got := range []float64{
			g[iTau1] + g[iTau2], g[iTau2], g[iTheta], -g[iSpread] / 25, g[iTime], g[iSize], g[iAB], g[iAtoC], g[iCtoA], g[iBtoC], g[iCtoB],
		} {
			near(t, "the gradient", got, want.Gradient[i], 1e-6*math.Abs(got))
		}
		near(t, "the asymmetry test", asymmetryP(want.Topologies[AC], want.Topologies[BC]), want.AsymmetryP, 1e-6*want.AsymmetryP)
	})
}

func TestIntegratedFitOnData(t *testing.T) {
	eachDataSet(t, Integrated, func(t *testing.T, set string, sel Selection, want expected) {
		if set != "hominines" {
			testenv.Long(t)
		}
		res := mustFit(t, sel.Loci, Options{})
		checkIntegratedFit(t, set, &res, want)
	})
}

func TestIntegratedIntervalsOnData(t *testing.T) {
	testenv.Long(t)
	eachDataSet(t, Integrated, func(t *testing.T, set string, sel Selection, want expected) {
		res := mustFit(t, sel.Loci, Options{Intervals: true})
		checkAllIntervals(t, &res)
		checkIntegratedFit(t, set, &res, want)
	})
}

func checkIntegratedFit(t *testing.T, set string, res *Result, want expected) {
	t.Helper()
	verdicts := map[string]Verdict{"macaques": Inconclusive, "hominines": NoEvidence, "sim_ils": Inconclusive, "sim_gf": Evidence}
	if got := res.Test.Verdict(); got != verdicts[set] {
		t.Errorf("the verdict is %q, want %q", got, verdicts[set])
	}
	if set == "macaques" {
		// Its likelihood has a ridge from p_ab = 0 to 0.8, with an optimum at each end.
		if res.LogLikelihood < -3789.43 || res.Test.NullLogLikelihood < -3792.45 || res.Estimates[PAB].High < 0.9 || len(res.Warnings) == 0 {
			t.Errorf("lnL %g, test %+v, p_ab %+v, warnings %q", res.LogLikelihood, res.Test, res.Estimates[PAB], res.Warnings)
		}
		return
	}
	near(t, "lnL", res.LogLikelihood, want.LogLikelihood, 0.01)
	near(t, "lnL without flow", res.Test.NullLogLikelihood, want.Null, 0.01)
	near(t, "LR", res.Test.LR, want.LR, 0.04)
	checkEstimates(t, res, want, 0.002, 0.05)
}
