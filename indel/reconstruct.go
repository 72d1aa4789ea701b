package indel

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/svi"
	"github.com/ramus-phylo/ramus/tkf"
	"github.com/ramus-phylo/ramus/tree"
)

// ReconstructOptions tunes [Reconstruct]. The zero value suits most data.
type ReconstructOptions struct {
	Method AncestorMethod // "" means Gibbs

	// Tree has a tip for each row. nil means one by neighbor joining. Its branch
	// lengths are kept, unless some are missing or FitLengths is set.
	Tree       *tree.Tree
	FitLengths bool
	// Outgroup names the tips on one side of the root. Without it, a tree that has
	// no root gets one at its midpoint.
	Outgroup []string

	// Trained is a model from [svi.Train], [FitRates] or [tkf.ReadSimulator]. It
	// supplies whichever of Model and Rates is not set, and is held as it is, in
	// units of one substitution per site. A [tkf.Mixture] or [tkf.MixDom] has no one
	// set of rates, and supplies only its Sites. To align under it too, call [Align]
	// first.
	Trained tkf.Simulator
	// Model is the family of substitution models to fit, from [em.ParseModel]. The
	// zero value is [DefaultAncestorModel] for the alphabet that the rows look like.
	Model em.ModelSpec
	// Rates are those of insertion and deletion, per substitution per site. nil
	// means to fit them.
	Rates   *tkf.Rates
	Realign Realign // "" means RealignAuto

	MaxIter int // as in [PresenceOptions]
	Seed    uint64
	Threads int // 0 means all cores; the result does not depend on it
	// Progress is called as the work goes on, from one goroutine at a time.
	Progress func(Step)
}

// Realign says when [Reconstruct] aligns its rows.
type Realign string

const (
	// RealignAuto aligns rows that differ in length, have insert columns, or have
	// no gaps and plainly do not line up.
	RealignAuto Realign = "auto"
	// RealignAlways ignores the gaps of the rows.
	RealignAlways Realign = "always"
	// RealignNever takes every column as it is.
	RealignNever Realign = "never"
)

// MinPresence is the probability of being present below which [Reconstruct] keeps
// no posterior for a residue that it does not call.
const MinPresence = 0.001

// Reconstruction is the outcome of [Reconstruct].
type Reconstruction struct {
	// Tree is rooted, and every node has a label of its own. The user's are kept.
	Tree *tree.Tree
	// Rows has the sequence of each of Tree.Nodes, in the columns of Alignment. An
	// ancestor has its most probable residue where it is called present, and a gap
	// elsewhere. At a site where no tip has a known letter it has an unknown one.
	// Under [Beam] no row has gaps, and no ancestor has unknown letters.
	Rows      []seq.Sequence
	Alignment seq.Alignment // of the tips, as given or as made, less final stop signs
	Alphabet  *seq.Alphabet

	Presence Presence  // not under Beam
	Residues *Residues // likewise; see [MinPresence]
	Scores   []float64 // under Beam only: each node's [Candidate] score

	Subst em.TreeResult // the fit of substitutions, on the tree before it was rooted
	Rates tkf.Rates
	// RatesFitted is false if they came from the options.
	RatesFitted bool
	// Scale turns Tree's lengths into the models' substitutions per site. It is 1
	// unless they are plainly in another unit, such as years.
	Scale float64

	Converged bool // every fit did

	// Notes says in sentences what was done to the input, such as aligning it or
	// choosing a root, and Warnings what casts doubt on the result.
	Notes, Warnings []string
}

// Ancestors returns the rows of the inner nodes, the root first.
func (r *Reconstruction) Ancestors() (rows []seq.Sequence) {
	for _, v := range r.Tree.Preorder() {
		if !r.Tree.Nodes[v].IsTip() {
			rows = append(rows, r.Rows[v])
		}
	}
	return rows
}

// DefaultAncestorModel returns the model string that [Reconstruct] fits to an
// alphabet: HKY+G4 for DNA, and otherwise [em.DefaultModel].
func DefaultAncestorModel(a *seq.Alphabet) string {
	if a.Equal(seq.DNA) {
		return "HKY+G4"
	}
	return em.DefaultModel(a)
}

// Reconstruct infers the ancestors of a family, gaps included. It aligns the rows
// and finds and roots a tree if need be, fits the substitution model and the indel
// rates, and then calls [InferPresence] and [VarAnc], or [BeamASR].
//
// If ctx ends while presence is inferred, it finishes from the sweeps so far and
// returns ctx's error too. Before that there is no result, and Rows is nil.
func Reconstruct(ctx context.Context, family seq.Family, opt ReconstructOptions) (Reconstruction, error) {
	if err := opt.prepare(family); err != nil {
		return Reconstruction{}, err
	}
	r := Reconstruction{Alphabet: opt.Model.Alphabet(), Scale: 1}
	if err := r.align(ctx, family, opt); err != nil {
		return Reconstruction{}, err
	}
	t, err := r.fitTree(ctx, opt)
	if err != nil {
		return Reconstruction{}, err
	}
	gaps, err := NewGaps(r.Alignment, r.Alphabet, t)
	if err != nil {
		return Reconstruction{}, err
	}
	if err := r.fitRates(ctx, gaps, opt); err != nil {
		return Reconstruction{}, err
	}

	rows, err := r.placeTips()
	if err != nil {
		return Reconstruction{}, err
	}
	if opt.Method == Beam {
		err = r.searchBeam(ctx, t, rows, opt)
	} else {
		err = r.inferSites(ctx, t, gaps, rows, opt)
	}
	if r.Scores == nil && r.Residues == nil {
		return Reconstruction{}, err
	}
	r.spell(rows, opt.Method != Beam)
	r.warnOfDistantNodes(t, rows, opt.Method != Beam)
	return r, err
}

// placeTips gives each tip its row of the alignment. It returns their symbols, by
// node.
func (r *Reconstruction) placeTips() ([][]seq.Symbol, error) {
	rowOfTip, err := seq.MatchNames(r.Tree.TipNames(), r.Alignment.Rows)
	if err != nil {
		return nil, err
	}
	encoded, err := r.Alignment.Encode(r.Alphabet)
	if err != nil {
		return nil, err
	}
	rows := make([][]seq.Symbol, len(r.Tree.Nodes))
	r.Rows = make([]seq.Sequence, len(rows))
	for tip, v := range r.Tree.Tips() {
		r.Rows[v], rows[v] = r.Alignment.Rows[rowOfTip[tip]], encoded[rowOfTip[tip]]
	}
	return rows, nil
}

func (r *Reconstruction) notef(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

func (r *Reconstruction) warnf(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

func (r *Reconstruction) fitRates(ctx context.Context, gaps *Gaps, opt ReconstructOptions) error {
	if opt.Rates != nil {
		r.Rates = *opt.Rates
		return nil
	}
	if opt.Trained != nil {
		r.notef("The %s model has no one set of indel rates, so only its substitution models were used, as classes of sites.", opt.Trained.Name())
	}
	l := &rateLearner{histories: Gibbs, indelPrior: em.WeakIndelPrior(), threads: 1}
	fit, err := l.fit(ctx, r.Subst.Model.Class(0).Model, []rateItem{{gaps: gaps}}, RateOptions{Options: svi.Options{
		Seed:     opt.Seed,
		Progress: func(step svi.Step) { opt.Progress(Step{Stage: "fitting indel rates", Done: step.Iteration}) },
	}})
	if err != nil {
		return err
	}
	r.Rates, r.RatesFitted, r.Converged = fit.Model.Rates(), true, r.Converged && fit.Converged
	return nil
}

// inferSites adds the ancestors to rows.
func (r *Reconstruction) inferSites(ctx context.Context, t *tree.Tree, gaps *Gaps, rows [][]seq.Symbol, opt ReconstructOptions) error {
	opt.Progress(Step{Stage: "starting on the gaps"}) // the sweeps that Gibbs discards are silent
	p, interruption := InferPresence(ctx, gaps, r.Rates, PresenceOptions{
		Method: opt.Method, MaxIter: opt.MaxIter, Seed: opt.Seed,
		Progress: func(step PresenceStep) { opt.Progress(Step{"inferring gaps", step.Iteration, step.MaxIter}) },
	})
	if p.Called == nil {
		return interruption
	}
	opt.Progress(Step{Stage: "inferring residues"})
	residues, err := VarAnc(context.WithoutCancel(ctx), r.Alignment, t, r.Subst.Model, VarAncOptions{
		Keep:    func(v, site int) bool { return p.Called[v][site] || p.Prob[v][site] >= MinPresence },
		Threads: opt.Threads,
	})
	if err != nil {
		return err
	}
	r.Presence, r.Residues, r.Converged = p, residues, r.Converged && p.Converged

	// Where no tip has a known letter, the most probable one would be an invention.
	unknown, known := r.Alphabet.Unknown(), newBitRow(gaps.sites)
	for _, row := range rows {
		for site, s := range row {
			if s != seq.Gap && r.Alphabet.States(s) != r.Alphabet.States(unknown) {
				known.set(site)
			}
		}
	}
	for v := range rows {
		if t.Nodes[v].IsTip() {
			continue
		}
		rows[v] = slices.Repeat([]seq.Symbol{seq.Gap}, gaps.sites)
		for site, present := range p.Called[v] {
			if present && known.has(site) {
				rows[v][site], _ = residues.Best(v, site)
			} else if present {
				rows[v][site] = unknown
			}
		}
	}
	return interruption
}

// searchBeam replaces rows by sequences without gaps.
func (r *Reconstruction) searchBeam(ctx context.Context, t *tree.Tree, rows [][]seq.Symbol, opt ReconstructOptions) error {
	matrices := r.Subst.Model.Matrices()
	if matrices.Len() > 1 {
		return fmt.Errorf("indel: the beam search takes one substitution matrix, and %s has %d; use another method", r.Subst.Name, matrices.Len())
	}
	m, err := tkf.New(matrices.Class(0).Model.Normalized(), r.Rates)
	if err != nil {
		return err
	}
	if r.Subst.Model.Len() > 1 {
		r.notef("The beam search has no rate classes, so it used the fitted matrix alone.")
	}
	best, err := BeamASR(ctx, r.Alignment.Rows, t, m, BeamOptions{Threads: opt.Threads, Progress: opt.Progress})
	for v, c := range best {
		rows[v], r.Scores = c.Residues, append(r.Scores, c.Score)
	}
	return err
}

// spell completes Rows. The ancestors of RNA get U for T.
func (r *Reconstruction) spell(rows [][]seq.Symbol, gapped bool) {
	uses := func(letters string) bool {
		return slices.ContainsFunc(r.Alignment.Rows, func(row seq.Sequence) bool { return strings.ContainsAny(row.Letters, letters) })
	}
	rna := (r.Alphabet.Equal(seq.DNA) || r.Alphabet.IsCodon()) && uses("Uu") && !uses("Tt")
	for v, node := range r.Tree.Nodes {
		if !node.IsTip() {
			if r.Rows[v] = (seq.Sequence{Name: node.Label, Letters: r.Alphabet.Decode(rows[v])}); rna {
				r.Rows[v].Letters = strings.ReplaceAll(r.Rows[v].Letters, "T", "U")
			}
		} else if !gapped {
			r.Rows[v] = r.Rows[v].Ungapped()
		}
	}
}

// warnOfDistantNodes names the first few branches across which letters hardly
// inform, by their length or by what was reconstructed at their ends.
func (r *Reconstruction) warnOfDistantNodes(t *tree.Tree, rows [][]seq.Symbol, aligned bool) {
	const mostNamed, advice = 3, "The sequences on its two sides may be unrelated, and the ancestors near it are unsure."
	parents, named, chance := t.Parents(), 0, 1/float64(r.Alphabet.Size())
	for _, v := range t.Preorder()[1:] {
		length, above := t.Nodes[v].Length, &t.Nodes[parents[v]]
		if parents[v] == t.Root && len(above.Children) == 2 && v == above.Children[0] {
			length += t.Nodes[above.Children[1]].Length // a root only cuts a branch in two
		}
		switch {
		case named == mostNamed:
			return
		case length > saturated*float64(r.Alphabet.Width()):
			r.warnf("The branch above %s has %.3g substitutions per site. %s", t.Describe(v), length, advice)
		case aligned && identity(rows[v], rows[parents[v]], r.Alphabet.Size()) < chance+0.18*(1-chance):
			r.warnf("Few residues are alike at the two ends of the branch above %s. %s", t.Describe(v), advice)
		default:
			continue
		}
		named++
	}
}

// identity returns the share of the shorter row's plain states that the other row
// has too, or 1 if they are too few to tell.
func identity(x, y []seq.Symbol, states int) float64 {
	var nx, ny, same float64
	for site, s := range x {
		nx, ny = nx+indicator(int(s) < states), ny+indicator(int(y[site]) < states)
		same += indicator(int(s) < states && s == y[site])
	}
	if min(nx, ny) < 10 {
		return 1
	}
	return same / min(nx, ny)
}
