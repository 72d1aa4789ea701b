package em

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

const sixTips = "((a:0.1,b:0.3):0.1,(c:0.2,d:0.05):0.2,(e:0.4,f:0.1):0.1);"

// evolveAlignment gives each class its exact share of the sites.
func evolveAlignment(m *ctmc.Mixture, newick string, sites int) TreeData {
	rng, t := rand.New(rand.NewPCG(1, 2)), substMust(tree.Parse(newick))
	rows, parents := make([][]seq.Symbol, len(t.Nodes)), t.Parents()
	for _, c := range m.Classes() {
		from, n := len(rows[t.Root]), int(c.Weight*float64(sites))
		for range n {
			rows[t.Root] = append(rows[t.Root], c.Model.Draw(rng))
		}
		for _, v := range t.Preorder()[1:] {
			rows[v] = append(rows[v], rows[parents[v]][from:]...)
			c.Model.Evolve(rng, rows[v][from:], rows[v][from:], c.Rate*t.Nodes[v].Length)
		}
	}
	data := TreeData{Tree: t}
	for _, v := range t.Tips() {
		data.Alignment.Rows = append(data.Alignment.Rows, seq.Sequence{Name: t.Nodes[v].Label, Letters: m.Alphabet().Decode(rows[v])})
	}
	return data
}

func withGamma(m *ctmc.Model, alpha float64) *ctmc.Mixture {
	return substMust(m.Mixture().WithRates(substMust(ctmc.GammaRates(alpha, 4)), nil))
}

func hkyData(sites int) TreeData {
	return evolveAlignment(withGamma(substMust(ctmc.HKY85(4, []float64{0.1, 0.2, 0.3, 0.4})), 0.5), sixTips, sites)
}

func specOf(model string) ModelSpec { return substMust(ParseModel(model, ModelOptions{})) }

// eachFamily visits a start of every kind of model, on data that suit it.
func eachFamily(t *testing.T, check func(t *testing.T, s *treeSearch, x []float64)) {
	for _, model := range []string{
		"JC", "HKY+FO+I", "TIM2+G4", "GTR+FO+I+G4", "SYM+I+R3", "HKY{3}+I+G4{0.7}", "F81+FO+I+R2{0.3,0.2,0.7,2}",
		"LG+FO+R2", "GTR20+FO", "GTR20+C10+F+I+G1", "GY+F3X4ML", "GY+F1X4ML+G2", "GY{0.3,2}+FO",
	} {
		t.Run(model, func(t *testing.T) {
			spec := specOf(model)
			data := evolveAlignment(withGamma(spec.matrix, 0.6), "((a:0.2,b:0.4):0.2,c:0.3,d:0.5);", 200)
			patterns := substMust(ctmc.NewPatterns(data.Alignment, spec.Alphabet()))
			s := &treeSearch{
				family: substMust(newFamily(spec, patterns, data.Tree, false)),
				pruner: substMust(ctmc.NewPruner(patterns, data.Tree, 1)), opt: TreeOptions{MaxIter: 100},
			}
			check(t, s, substMust(s.withRates(s.start, rateGuess{1, 0.1})))
		})
	}
}

func TestTreeEMNeverDescends(t *testing.T) {
	eachFamily(t, func(t *testing.T, s *treeSearch, x []float64) {
		at := substMust(s.score(t.Context(), x))
		for step := range 4 {
			next := substMust(s.score(t.Context(), substMust(treeLearner{family: s.family}.Maximize(t.Context(), at.treePoint, at.stats)).x))
			if !(next.stats.LogLikelihood > at.stats.LogLikelihood) {
				t.Fatalf("step %d goes from %v to %v", step, at.stats.LogLikelihood, next.stats.LogLikelihood)
			}
			at = next
		}
	})
}

func TestTreeGradientMatchesDifferences(t *testing.T) {
	eachFamily(t, func(t *testing.T, s *treeSearch, x []float64) {
		rng := rand.New(rand.NewPCG(3, 4))
		for i := range x {
			x[i] *= 0.7 + 0.6*rng.Float64()
		}
		at := substMust(s.score(t.Context(), s.clip(x)))
		gradient, _, err := s.derivatives(at.treePoint, at.stats)
		if err != nil {
			t.Fatal(err)
		}
		const step = 1e-5
		up, down, want := slices.Clone(x), slices.Clone(x), 0.0
		for i := range x {
			if d := rng.NormFloat64(); s.free(i) {
				up[i], down[i], want = x[i]*math.Exp(step*d), x[i]*math.Exp(-step*d), want+d*gradient[i]
			}
		}
		got := (substMust(s.score(t.Context(), up)).stats.LogLikelihood - substMust(s.score(t.Context(), down)).stats.LogLikelihood) / (2 * step)
		if math.Abs(got-want) > 1e-5*(1+math.Abs(want)) {
			t.Errorf("slope %g, but the gradient gives %g", got, want)
		}
	})
}

func TestFitTreeRecoversTheTruth(t *testing.T) {
	data := hkyData(100000)
	truth := data.Tree
	for _, opt := range []TreeOptions{{FixLengths: true}, {}} {
		opt.Model = specOf("HKY+FO+G4")
		fit := substMust(FitTree(t.Context(), data, opt))
		// The standard errors are about 1%.
		for i, ratio := range []float64{*fit.Estimates.Kappa / 4, *fit.Estimates.Alpha / 0.5, fit.Estimates.Freqs[0] / 0.1, fit.Tree.Length() / truth.Length()} {
			if math.Abs(ratio-1) > 0.04 || !fit.Converged || fit.AtBound != nil {
				t.Errorf("estimate %d is %g times the truth; converged %v, at a bound %v", i, ratio, fit.Converged, fit.AtBound)
			}
		}
		if opt.FixLengths && fit.Tree.String() != truth.String() {
			t.Errorf("fixed lengths became %s", fit.Tree)
		}
		pruner := substMust(ctmc.NewPruner(fit.Patterns, fit.Tree, 1))
		if got := substMust(pruner.LogLikelihood(t.Context(), fit.Model, nil)); got != fit.LogLikelihood {
			t.Errorf("the result scores %v, but reports %v", got, fit.LogLikelihood)
		}
		data.Tree = nil // neighbor joining must find it
	}
}

// With many tips a site's class is certain, and a poor start locks in the wrong one.
func TestFitTreeFindsTheClassesOnALargeTree(t *testing.T) {
	clades := make([]string, 512)
	for i := range clades {
		clades[i] = fmt.Sprint("t", i)
	}
	for len(clades) > 1 {
		clades = append(clades[2:], fmt.Sprintf("(%s:0.03,%s:0.03)", clades[0], clades[1]))
	}
	data := evolveAlignment(withGamma(ctmc.JC69(seq.DNA), 0.5), clades[0]+";", 120)
	fit := substMust(FitTree(t.Context(), data, TreeOptions{Model: specOf("JC+G4"), Threads: 1}))
	if alpha, ratio := *fit.Estimates.Alpha, fit.Tree.Length()/data.Tree.Length(); math.Abs(alpha-0.5) > 0.05 || math.Abs(ratio-1) > 0.1 {
		t.Errorf("alpha is %g and the tree %g times its true length", alpha, ratio)
	}
}

func typedData(newick string, rows ...string) (data TreeData) {
	for i, letters := range rows {
		data.Alignment.Rows = append(data.Alignment.Rows, seq.Sequence{Name: string(rune('a' + i)), Letters: letters})
	}
	if newick != "" {
		data.Tree = substMust(tree.Parse(newick))
	}
	return data
}

func TestFitTreeOnDegenerateData(t *testing.T) {
	quarter := math.Log(0.25)
	for _, c := range []struct {
		name, model string
		data        TreeData
		want        float64
		bound       string
	}{
		{"one row", "GTR+G", typedData("", "ACGT"), 4 * quarter, ""},
		{"identical rows", "GTR+FO+I+G", typedData("", "ACGT", "ACGT", "ACGT"), 4 * quarter, "branch above"},
		{"one state", "GTR+R2", typedData("", "AAAA", "AAAA", "AA-A"), 0, ""},
		{"only gaps", "HKY+FO+I", typedData("(a,b,c);", "--", "NN", "-?"), 0, ""},
		{"absent states", "F81+FO", typedData("(a,b);", "AC", "AC"), 2 * math.Log(0.5), "frequency of G"},
		{"a gap row and column", "JC", typedData("", "AAAC-", "AAAA-", "-----"), 4*quarter + 3*math.Log(0.75) + math.Log(0.25/3), ""},
		{"saturation", "JC", typedData("(a,b,c);", "ACGT", "ACGT", "CATG"), 8 * quarter, `above "c" 100`},
		{"no transversion", "K80", typedData("(a,b);", "AAAC", "AAAT"), 4*quarter + 3*math.Log(0.75) + quarter, "exchangeability A-C"},
	} {
		t.Run(c.name, func(t *testing.T) {
			fit, err := FitTree(t.Context(), c.data, TreeOptions{Model: specOf(c.model)})
			if err != nil || !fit.Converged || math.Abs(fit.LogLikelihood-c.want) > 1e-3 || !strings.Contains(fmt.Sprint(fit.AtBound), c.bound) {
				t.Errorf("%v: log-likelihood %g, converged %v, at a bound %v; want %g and %q", err, fit.LogLikelihood, fit.Converged, fit.AtBound, c.want, c.bound)
			}
		})
	}
}

func TestFitTreeReportsBounds(t *testing.T) {
	evenly := typedData("(a,b,c,d);", "CAAAGGGT", "ACAAGGTG", "AACAGTGG", "AAACTGGG")
	synonymous := typedData("(a,b);", "AAACCCGGGTTTACG", "AAGCCAGGGTTTACG")
	nonsynonymous := typedData("(a,b);", "AAACCCGGGTTTACG", "GAAACCGGGTTTACG")
	for _, c := range []struct {
		model string
		data  TreeData
		want  Bound
	}{
		{"JC+G4", evenly, Bound{"alpha", ctmc.MaxGammaShape, true}},
		{"JC+I", evenly, Bound{"share of invariant sites", minShare, false}},
		{"GY+FQ", synonymous, Bound{"omega", minRatio, false}},
		{"GY+FQ", nonsynonymous, Bound{"omega", maxRatio, true}},
	} {
		if fit := substMust(FitTree(t.Context(), c.data, TreeOptions{Model: specOf(c.model)})); !slices.Contains(fit.AtBound, c.want) {
			t.Errorf("%s: at a bound %v, want %v", c.model, fit.AtBound, c.want)
		}
	}
}

func TestFitTreeIgnoresRootAndUnits(t *testing.T) {
	data, opt := hkyData(500), TreeOptions{Model: specOf("HKY+G4")}
	want := substMust(FitTree(t.Context(), data, opt))
	data.Tree = substMust(tree.Parse("((a:1e6,b:0):3e6,((c,d),(e,f)):1e6);"))
	got := substMust(FitTree(t.Context(), data, opt))
	kids := got.Tree.Nodes[got.Tree.Root].Children
	if ratio := got.Tree.Nodes[kids[0]].Length / got.Tree.Nodes[kids[1]].Length; math.Abs(got.BIC()-want.BIC()) > 1e-3 || math.Abs(ratio-3) > 1e-9 {
		t.Errorf("BIC %g, want %g; the root's branches are as %g to 1, want 3", got.BIC(), want.BIC(), ratio)
	}
}

func TestFitTreeStopsEarly(t *testing.T) {
	data := hkyData(500)
	for _, steps := range []int{1, 4, 12} {
		if fit, err := FitTree(t.Context(), data, TreeOptions{MaxIter: steps}); err != nil || fit.Converged || fit.Iterations != steps {
			t.Errorf("MaxIter %d: %v, converged %v after %d", steps, err, fit.Converged, fit.Iterations)
		}
		ctx, cancel := context.WithCancel(t.Context())
		var last Step
		fit, err := FitTree(ctx, data, TreeOptions{Progress: func(s Step) {
			if last = s; s.Iteration >= steps {
				cancel()
			}
		}})
		cancel()
		if !errors.Is(err, context.Canceled) || fit.Converged || fit.LogLikelihood != last.LogLikelihood {
			t.Errorf("canceled at %d: %v, converged %v, log-likelihood %g, want %g", steps, err, fit.Converged, fit.LogLikelihood, last.LogLikelihood)
		}
	}
}

func TestStoredModelScoresTheSame(t *testing.T) {
	data := evolveAlignment(substMust(ctmc.Profiles(ctmc.LG(), 10)), "(a:0.3,b:0.2,c:0.4);", 60)
	fit := substMust(FitTree(t.Context(), data, TreeOptions{Model: specOf("C10+G2")}))
	var file strings.Builder
	if err := ctmc.WriteMixture(&file, fit.Model); err != nil {
		t.Fatal(err)
	}
	opt := ModelOptions{Open: func(string) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(file.String())), nil }}
	data.Tree = fit.Tree
	again := substMust(FitTree(t.Context(), data, TreeOptions{Model: substMust(ParseModel("C10+G2/model.json", opt)), FixLengths: true}))
	if math.Abs(again.LogLikelihood-fit.LogLikelihood) > 1e-9 || again.Parameters != 0 {
		t.Errorf("log-likelihood %v with %d parameters, want %v with none", again.LogLikelihood, again.Parameters, fit.LogLikelihood)
	}
	if _, err := ParseModel("model.json+G4", opt); err == nil {
		t.Error("rates were added to a mixture that has them")
	}
}

func TestParseModelErrors(t *testing.T) {
	opt := ModelOptions{Open: func(string) (io.ReadCloser, error) { return nil, fs.ErrNotExist }}
	for model, want := range map[string]string{
		"":                        "unknown model",
		"GRT+G":                   `unknown model "GRT"`,
		"my.dat+G":                "does not exist",
		"GTR+":                    "unknown term",
		"GTR+ASC":                 `unknown term "+ASC"`,
		"GTR+G+R":                 "only one of",
		"GTR+I+I":                 "twice",
		"GTR+G99":                 "2 to 64",
		"GTR+G{0}":                "shape must be between",
		"GTR+I{1}":                "below 1",
		"GTR+R2{1,2}":             "takes 4 values",
		"HKY{2":                   "closing brace",
		"HKY{-1}":                 "not a number of 0 or more",
		"HKY+F+FO":                "both set",
		"HKY+F{1,2,3,4}":          "add up to",
		"HKY+FU":                  "no frequencies of its own",
		"HKY+F3X4":                "for codons",
		"HKY+C10":                 "for proteins",
		"K80+F":                   "equal frequencies by definition",
		"LG{2}":                   "takes 0 values",
		"LG+C15":                  "no profile mixture C15",
		"LG+C10+FO":               "takes +F",
		"C10+C20":                 "mixture already",
		"MK":                      "alphabet",
		"JC+G9999999999999999999": "2 to 64",
	} {
		if _, err := ParseModel(model, opt); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", model, err, want)
		}
	}
	if spec := specOf(" hky { 1e+1 } + g "); spec.gamma != 4 || spec.exchange != FixedExchange {
		t.Errorf("spaces and case change the model: %+v", spec)
	}
}
