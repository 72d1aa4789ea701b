package ctmc

import (
	"os"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

func realPruner(t *testing.T, alignment, newick string, alphabet *seq.Alphabet) *Pruner {
	f := sure(os.Open(testenv.Data(t, alignment)))
	defer func() { _ = f.Close() }()
	data := sure(NewPatterns(sure(seq.ReadAlignment(f, seq.ReadOptions{})), alphabet))
	return sure(NewPruner(data, sure(tree.ReadFile(testenv.Data(t, newick))), 0))
}

func TestExpectMatchesReference(t *testing.T) {
	type reference struct {
		Dataset string
		Params  struct {
			S, Pi []float64
			Alpha float64
		}
		EveryBranch, LnL          float64
		W, V, DLogS, DLogitPi, Dt []float64
		U                         [][]float64
	}
	for _, want := range testenv.JSON[[]reference](t, "testdata/tree.json") {
		t.Run(want.Dataset, func(t *testing.T) {
			p := realPruner(t, "fit/"+want.Dataset+".fasta", "fit/"+want.Dataset+".nwk", seq.DNA)
			model := sure(New(seq.DNA, want.Params.S, want.Params.Pi))
			m := model.Mixture()
			if want.Params.Alpha > 0 {
				m = sure(m.WithRates(sure(GammaRates(want.Params.Alpha, 4)), nil))
			}
			s := sure(p.Expect(t.Context(), m, slices.Repeat([]float64{want.EveryBranch}, len(p.tree.Nodes))))
			sum := NewStats(4)
			for _, class := range s.Classes {
				sum.Add(class)
			}
			var byLength []float64
			for _, v := range p.tree.Postorder()[:len(want.Dt)] {
				byLength = append(byLength, s.LengthGradient()[v]/want.EveryBranch)
			}
			g := sum.Gradient(model)
			for name, pair := range map[string][2][]float64{
				"log-likelihood": {{s.LogLikelihood, floats.Sum(s.Substitutions)}, {want.LnL, floats.Sum(slices.Concat(want.U...))}},
				"dwell":          {sum.Dwell, want.W},
				"jumps":          {sum.Jumps, slices.Concat(want.U...)},
				"start":          {sum.Start, want.V},
				"by ln S":        {g.LogExchange, want.DLogS},
				"by logit π":     {g.LogitFreqs, want.DLogitPi},
				"by length":      {byLength, want.Dt},
			} {
				if !floats.EqualApprox(pair[0], pair[1], 1e-8) {
					t.Errorf("%s: got %v, want %v", name, pair[0], pair[1])
				}
			}
		})
	}
}

func TestLikelihoodWithRoundedFrequencies(t *testing.T) {
	const name, want = "formats/field/rounded-freqs", -144.268154
	p := realPruner(t, name+".fa", name+".nwk", seq.Protein)
	if got := sure(p.LogLikelihood(t.Context(), sure(Named(testenv.Data(t, name+".dat"), nil)).Mixture(), nil)); !near(got, want, 1e-8) {
		t.Errorf("got %.6f, want %.6f", got, want)
	}
}
