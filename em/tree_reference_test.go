package em

import (
	"math"
	"os"
	"slices"
	"testing"

	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

// A knownFit is the highest maximum that PAML, IQ-TREE or a general optimizer
// has found.
type knownFit struct {
	Dataset, Model           string
	Code                     int
	LnL, Kappa, Omega, Alpha float64
}

func realTreeData(tb testing.TB, name string) TreeData {
	f := substMust(os.Open(testenv.Data(tb, "fit/"+name+".fasta")))
	defer func() { _ = f.Close() }()
	return TreeData{
		Alignment: substMust(seq.ReadAlignment(f, seq.ReadOptions{})),
		Tree:      substMust(tree.ReadFile(testenv.Data(tb, "fit/"+name+".nwk"))),
	}
}

func (k knownFit) fit(tb testing.TB, data TreeData) TreeResult {
	fit, err := FitTree(tb.Context(), data, TreeOptions{Model: substMust(ParseModel(k.Model, ModelOptions{Code: k.Code})), Threads: 1})
	if err != nil {
		tb.Fatal(err)
	}
	return fit
}

func TestFitTreeReachesKnownMaxima(t *testing.T) {
	for _, known := range testenv.JSON[[]knownFit](t, "testdata/tree_fits.json") {
		t.Run(known.Dataset+"/"+known.Model, func(t *testing.T) {
			if !slices.Contains([]string{"brown", "vertebrates17", "laurasiatherian"}, known.Dataset) &&
				!slices.Contains([]string{"GTR20+FO", "GY94+F3X4ML"}, known.Model) {
				testenv.Long(t)
			}
			fit := known.fit(t, realTreeData(t, known.Dataset))
			if math.Abs(fit.LogLikelihood-known.LnL) > 0.01 || !fit.Converged {
				t.Errorf("log-likelihood %.4f, converged %v; want %.4f", fit.LogLikelihood, fit.Converged, known.LnL)
			}
			t.Logf("%+.1e from the best known", fit.LogLikelihood-known.LnL)
			e := fit.Estimates
			for i, got := range []*float64{e.Kappa, e.Omega, e.Alpha} {
				if want := []float64{known.Kappa, known.Omega, known.Alpha}[i]; want != 0 && math.Abs(*got/want-1) > 2e-3 {
					t.Errorf("estimate %g, want %g", *got, want)
				}
			}
		})
	}
}

// The values are IQ-TREE 2.0.7's, to the precision of its search.
func TestModelStringsMeanWhatTheyDoInIQTREE(t *testing.T) {
	data := realTreeData(t, "brown")
	for _, c := range []struct {
		model      string
		lnL        float64
		parameters int
	}{
		{"F81", -2843.8773, 10},
		{"hky", -2665.4229, 11},
		{"TN", -2665.3585, 12},
		{"010020", -2665.3585, 12},
		{"TNe", -2737.8377, 9},
		{"K3P", -2746.1002, 9},
		{"K3Pu", -2664.3228, 12},
		{"TPM2u", -2662.0317, 12},
		{"TIM", -2664.2535, 13},
		{"TIMe", -2735.5498, 10},
		{"HKY+I{0.2}", -2650.4314, 11},
		{"TN{2,3}+G{0.5}", -2706.5367, 10},
		{"TIM{2,3,4}", -2789.0486, 10},
		{"TIM2{2,3,4}", -2741.3636, 10},
		{"TIM3{2,3,4}", -2729.9520, 10},
		{"TVM{2,3,4,5}", -2849.3518, 10},
		{"K3P{2,3}", -2932.1233, 7},
		{"TPM3u{2,3}", -2750.0944, 10},
		{"GTR{1,2,3,4,5}+F{0.1,0.2,0.3,0.4}+R2{0.3,0.2,0.7,2}", -3086.0535, 7},
	} {
		fit := knownFit{Model: c.model}.fit(t, data)
		if math.Abs(fit.LogLikelihood-c.lnL) > 0.01 || fit.Parameters != c.parameters {
			t.Errorf("%s: log-likelihood %.4f with %d parameters, want %.4f with %d", c.model, fit.LogLikelihood, fit.Parameters, c.lnL, c.parameters)
		}
	}
}

func BenchmarkFitTree(b *testing.B) {
	for _, known := range testenv.JSON[[]knownFit](b, "testdata/tree_fits.json") {
		b.Run(known.Dataset+"/"+known.Model, func(b *testing.B) {
			data := realTreeData(b, known.Dataset)
			b.ReportAllocs()
			for b.Loop() {
				b.ReportMetric(float64(known.fit(b, data).Iterations), "E-steps")
			}
		})
	}
}
