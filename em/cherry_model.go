package em

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/optimize"
	"github.com/ramus-phylo/ramus/tkf"
)

// CherryModel is a single TKF model, and at most one mixture that refines it.
type CherryModel struct {
	Single  *tkf.Model
	Mixture *tkf.Mixture  // takes the place of Single
	Sites   *ctmc.Mixture // takes the place of its matrix
}

// A CherryClass is one component or site class of a [CherryModel].
type CherryClass struct {
	Weight float64
	Matrix *ctmc.Model
	Rates  tkf.Rates
}

// Classes returns the components, or the site classes with the indel rates that
// they share, or else the single model.
func (m CherryModel) Classes() (classes []CherryClass) {
	switch {
	case m.Mixture != nil:
		for k, c := range m.Mixture.Components() {
			classes = append(classes, CherryClass{m.Mixture.Weights()[k], c.Subst(), c.Rates()})
		}
	case m.Sites != nil:
		for _, c := range m.Sites.Classes() {
			matrix, err := c.Model.Scaled(c.Rate)
			if err != nil { // an absurd rate
				matrix = c.Model
			}
			classes = append(classes, CherryClass{c.Weight, matrix, m.Single.Rates()})
		}
	default:
		classes = append(classes, CherryClass{1, m.Single.Subst(), m.Single.Rates()})
	}
	return classes
}

// WriteModel writes a model file, for [tkf.ReadSimulator].
func (m CherryModel) WriteModel(w io.Writer) error {
	switch {
	case m.Mixture != nil:
		return tkf.WriteModel(w, m.Mixture)
	case m.Sites == nil:
		return tkf.WriteModel(w, m.Single)
	}
	sites, err := tkf.NewSiteMixture(m.Sites, m.Single.Rates())
	if err != nil {
		return err
	}
	return tkf.WriteModel(w, sites)
}

// ReadMeanMatrix reads any model file as the one matrix that [CherrySettings]
// takes. That of a mixture has the mean frequencies of its classes, and their
// mean flow between each two states.
func ReadMeanMatrix(r io.Reader) (*ctmc.Model, error) {
	sites, err := tkf.ReadSites(r)
	if err != nil {
		return nil, err
	}
	first := sites.Class(0).Model
	if sites.Matrices().Len() == 1 {
		return first.Scaled(sites.MeanRate() / cmp.Or(first.MeanRate(), 1))
	}
	n := first.Size()
	freqs, flows := make([]float64, n), make([]float64, n*n)
	for _, c := range sites.Classes() {
		own := c.Model.Freqs()
		floats.AddScaled(freqs, c.Weight, own)
		for ab, rate := range c.Model.Rates() {
			flows[ab] += c.Weight * c.Rate * own[ab/n] * rate
		}
	}
	var exchange []float64
	for a := range n {
		for b := a + 1; b < n; b++ {
			exchange = append(exchange, flows[a*n+b]/cmp.Or(freqs[a]*freqs[b], 1))
		}
	}
	return first.With(exchange, freqs)
}

// WriteNexus writes the matrices of the classes, with their rates and weights, as
// a mixture named CHERRIES, for "iqtree2 -mdef FILE -m CHERRIES+G4". They must
// be for proteins, the only matrices that such a file can define.
func (m CherryModel) WriteNexus(w io.Writer) error {
	var text strings.Builder
	var parts []string
	text.WriteString("#nexus\n\nbegin models;\n\n")
	for k, c := range m.Classes() {
		var paml strings.Builder
		if err := ctmc.WritePAML(&paml, c.Matrix.Normalized()); err != nil {
			return err
		}
		name := fmt.Sprintf("CHERRY%d", k+1)
		numbers := paml.String()[:strings.LastIndex(paml.String(), "\n\n")] // less the closing note
		fmt.Fprintf(&text, "model %s =\n%s;\n\n", name, numbers)
		parts = append(parts, fmt.Sprintf("%s:%.10f:%.10f", name, c.Matrix.MeanRate(), c.Weight))
	}
	fmt.Fprintf(&text, "model CHERRIES = MIX{%s};\n\nend;\n", strings.Join(parts, ","))
	if _, err := io.WriteString(w, text.String()); err != nil {
		return fmt.Errorf("em: %w", err)
	}
	return nil
}

// CherryScore is the outcome of [CherryModel.Test].
type CherryScore struct {
	LogLikelihood float64
	// Start is the same for the matrix that found the cherries, with the single
	// model's indel rates.
	Start   float64
	Pairs   int
	Skipped []SkippedFamily
}

// Test returns the joint log-likelihood of the cherries of held-out families,
// which it keeps in memory. They depend on opt and not on m, so models that are
// tested alike can be compared. All their times are stretched by the one factor
// that suits the model best.
func (m CherryModel) Test(ctx context.Context, families iter.Seq2[CherryFamily, error], opt CountOptions) (s CherryScore, err error) {
	if opt.CherrySettings, err = opt.resolve(m.Single.Alphabet()); err != nil {
		return s, err
	}
	if opt.Checkpoint = nil; opt.Method == Ancestors { // only the tips are scored
		opt.Method = Neighbors
	}
	found, counts, err := CollectCherries(ctx, families, opt)
	if err != nil {
		return s, err
	}
	s.Pairs, s.Skipped = counts.Totals().Pairs, counts.Skipped
	if s.LogLikelihood, err = m.score(ctx, found, opt.Threads); err != nil {
		return s, err
	}
	start, err := tkf.New(counts.Settings.Model, m.Single.Rates())
	if err == nil {
		s.Start, err = CherryModel{Single: start}.score(ctx, found, opt.Threads)
	}
	return s, err
}

// score returns the joint log-likelihood of cherries. Under site classes,
// unmatched residues have the classes' mean frequencies.
func (m CherryModel) score(ctx context.Context, families []Cherries, threads int) (float64, error) {
	c := classifier{cellLayout: cellLayout{alphabet: m.Single.Alphabet(), times: cherryTimes()}, threads: threads}
	items, err := c.items(families, m.Sites != nil)
	if err != nil {
		return 0, err
	}
	classes, freqs := m.Classes(), make([]float64, c.alphabet.Size())
	for _, class := range classes {
		floats.AddScaled(freqs, class.Weight, class.Matrix.Freqs())
	}
	rest := NewCherryTensor(c.alphabet) // what the items leave out
	if m.Sites != nil {
		for i := range families {
			rest.count(&families[i])
		}
	}

	scoreAt := func(slowdown float64) (float64, error) {
		var p mixtureParams
		for _, class := range classes {
			matrix, err := class.Matrix.Scaled(1 / slowdown)
			if err != nil {
				return 0, err
			}
			p.weights, p.substs, p.rates = append(p.weights, class.Weight), append(p.substs, matrix), append(p.rates, slowed(class.Rates, slowdown))
		}
		_, score, err := c.classify(ctx, p, items)
		_, gaps, gapErr := rest.timeBins().Stats(p.rates[0])
		return score + gaps, cmp.Or(err, gapErr)
	}
	var failure error
	loss := func(_, x []float64) float64 {
		score, err := scoreAt(math.Exp(x[0]))
		if err != nil {
			failure = err
			return math.Inf(1)
		}
		return -score / float64(len(items))
	}
	best, err := optimize.Minimize(ctx, loss, []float64{0}, optimize.Options{NoGradient: true, Tol: 1e-5})
	if errors.Is(err, optimize.ErrBadStart) {
		err = cmp.Or(failure, err)
	}
	score := -best.F * float64(len(items))
	for i, count := range slices.Concat(rest.Inserts, rest.Deletes) {
		score += countTimesLog(count, freqs[i%len(freqs)])
	}
	return score, err
}
