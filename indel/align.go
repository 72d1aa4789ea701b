package indel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/ramus-phylo/ramus/internal/kmer"
	"github.com/ramus-phylo/ramus/internal/msa"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
)

// AlignMethod is a way to build a multiple alignment from the posterior
// probabilities of pairwise matches.
type AlignMethod string

const (
	// AlignAccurate allows for long gaps and overhanging ends, lets each third
	// sequence vote on the matches of a pair, joins the sequences along a guide
	// tree so as to maximize the expected number of correct pairs, and refines.
	AlignAccurate AlignMethod = "accurate"
	// AlignFSA is the method of Holmes and Large: posteriors under a TKF model
	// at each pair's fitted time, the sequence annealing of Bradley et al.
	// (2009), and refinement one sequence at a time.
	AlignFSA AlignMethod = "fsa"
)

// AlignPairs says which pairs of sequences are compared.
type AlignPairs string

const (
	// AutoPairs compares all pairs of up to 30 sequences, or of up to 100 whose
	// mean length is under 1,000. Past that it samples.
	AutoPairs AlignPairs = "auto"
	// AllPairs takes time and memory in proportion to N² for N sequences.
	AllPairs AlignPairs = "all"
	// SampledPairs compares some N·log N: close relatives, and random pairs.
	SampledPairs AlignPairs = "sample"
)

// Align refuses more than this many distinct sequences, or residues in them.
// One sequence may have up to [tkf.MaxLength] residues.
const (
	MaxAlignSequences = 20_000
	MaxAlignResidues  = 5_000_000
)

// matchBudget is how many matches are kept, at some 22 bytes each. It gives way
// to two for each residue of each pair, up to eight times over.
const matchBudget = 30_000_000

// AlignOptions tunes [Align]. The zero value suits most data.
type AlignOptions struct {
	Method AlignMethod // "" means AlignAccurate

	// Model gives the pairwise posteriors, at each pair's fitted time.
	// [AlignAccurate] adds long gaps and overhangs to a [*tkf.Model] or a
	// [*tkf.SiteMixture], and takes any other process as it is.
	//
	// If it is nil, proteins and translated codons get BLOSUM62 with gaps that
	// avoid hydrophobic stretches, or under [AlignFSA] TKF92 with LG and the rates
	// that Holmes and Large found for Pfam. For DNA, TKF92 with HKY85 is fitted to
	// the sequences, and with F81 for any other alphabet.
	Model tkf.Simulator
	// Alphabet is that of the sequences. nil means the model's, or else a guess.
	Alphabet *seq.Alphabet

	// GapFactor is the G of sequence annealing, which maximizes the expectation of
	// 2·(correct pairs) + G·(correct gaps). nil means 1. A larger one leaves
	// more residues unaligned, if refinement is off. Only [AlignFSA] takes it.
	GapFactor *float64
	// Refine is the number of rounds in which sequences are taken out and joined
	// again, with no regard to the gap factor. 0 means 3, and -1 none.
	Refine int
	Pairs  AlignPairs // "" means AutoPairs

	// Seed picks the sample of pairs and the splits of refinement.
	Seed uint64
	// Threads is the number of goroutines. 0 means one for each core. The result
	// does not depend on it.
	Threads int
	// Progress is called as the work goes on, from one goroutine at a time.
	Progress func(Step)
}

// Step reports the progress of [Align], [Reconstruct] or [BeamASR].
type Step struct {
	Stage       string // such as "comparing pairs"
	Done, Total int    // a Total of 0 is not known
}

// AlignResult is the outcome of [Align].
type AlignResult struct {
	// Alignment has the rows in the order given, with their names and letters.
	Alignment seq.Alignment
	// Confidence has a number in [0, 1] for each column of letters. It is the
	// mean posterior probability, over the column's residues and the sequences
	// that each was compared with, of what the column says about the two: that
	// the residue matches the one beside it, or matches nothing in that sequence.
	Confidence []float64

	Alphabet *seq.Alphabet
	Model    tkf.Simulator // as given or fitted; nil for BLOSUM62
	Distinct int           // sequences, apart from copies and empty ones
	Pairs    int           // that were compared
	// Strays are the rows that are no more like the rest than chance would make
	// them. They are unrelated, very distant, very short or on the other strand.
	Strays []int
}

// Align returns a multiple alignment of rows, whose own gaps it ignores. Copies
// of a sequence get one row of gaps and letters, and an empty sequence all gaps.
// The sequences are taken to be homologous: the confidences assume it too, and
// [AlignResult.Strays] lists those for which it is in doubt.
//
// If ctx ends during refinement, Align returns the alignment so far with ctx's
// error. Before that there is none, and the result has no rows.
func Align(ctx context.Context, rows []seq.Sequence, opt AlignOptions) (AlignResult, error) {
	if err := opt.prepare(); err != nil {
		return AlignResult{}, err
	}
	in, err := newAlignInput(rows, opt)
	if err != nil {
		return AlignResult{}, err
	}
	pairs, err := in.choosePairs(ctx, opt)
	if err != nil {
		return AlignResult{}, err
	}
	library, model, err := in.compare(ctx, pairs, opt)
	if err != nil {
		return AlignResult{}, err
	}
	assemble := alignProgressively
	if opt.Method == AlignFSA {
		assemble = alignByAnnealing
	}
	a, err := assemble(ctx, library, len(in.distinct), opt)
	if a == nil {
		return AlignResult{}, err
	}
	result := AlignResult{Alphabet: in.alphabet, Model: model, Distinct: len(in.distinct), Pairs: len(pairs)}
	result.Alignment, result.Confidence = in.spell(a)
	result.Strays = in.strays(pairs, a.Columns())
	return result, err
}

// prepare fills in defaults, and checks the options.
func (opt *AlignOptions) prepare() error {
	opt.Method, opt.Pairs = cmp.Or(opt.Method, AlignAccurate), cmp.Or(opt.Pairs, AutoPairs)
	if opt.Progress == nil {
		opt.Progress = func(Step) {}
	}
	switch {
	case opt.Method != AlignAccurate && opt.Method != AlignFSA:
		return fmt.Errorf("indel: the methods of alignment are accurate and fsa, not %q", opt.Method)
	case opt.Pairs != AutoPairs && opt.Pairs != AllPairs && opt.Pairs != SampledPairs:
		return fmt.Errorf("indel: Pairs must be auto, all or sample, not %q", opt.Pairs)
	case opt.GapFactor != nil && opt.Method != AlignFSA:
		return errors.New("indel: only the FSA method has a gap factor")
	case opt.GapFactor != nil && !(*opt.GapFactor >= 0):
		return fmt.Errorf("indel: the gap factor is %g, but must be 0 or more", *opt.GapFactor)
	case opt.Model != nil && opt.Alphabet != nil && !opt.Alphabet.Equal(opt.Model.Alphabet()):
		return fmt.Errorf("indel: the model is for %s, but the alphabet is %s", opt.Model.Alphabet(), opt.Alphabet)
	}
	return nil
}

func (in *alignInput) choosePairs(ctx context.Context, opt AlignOptions) ([]msa.Pair, error) {
	n := len(in.distinct)
	few := n <= 30 || n <= 100 && in.residues < 1000*n
	if opt.Pairs == AllPairs || opt.Pairs == AutoPairs && few {
		if (n-1)*in.residues > 8*matchBudget {
			return nil, fmt.Errorf("indel: all pairs of %d sequences with %d residues need too much memory; sample them", n, in.residues)
		}
		return msa.AllPairs(n), nil
	}
	opt.Progress(Step{Stage: "choosing pairs"})
	words := kmer.New(in.distinct, in.alphabet.Size())
	logN := math.Log(float64(n))
	near, random := int(3*logN), 2*logN
	if opt.Method == AlignFSA {
		near = 3
	}
	return msa.SamplePairs(ctx, rand.New(rand.NewPCG(opt.Seed, 0)), n, near, random, words.Distance)
}

func alignProgressively(ctx context.Context, library *msa.Library, n int, opt AlignOptions) (*msa.Alignment, error) {
	guide := library.Guide()
	const rounds = 2
	for round := range rounds {
		opt.Progress(Step{"making pairs consistent", round, rounds})
		if err := library.MakeConsistent(ctx); err != nil {
			return nil, err
		}
	}
	opt.Progress(Step{Stage: "joining"})
	a, err := library.Progressive(ctx, guide)
	if err != nil {
		return nil, err
	}
	rng := rand.New(rand.NewPCG(opt.Seed, 1))
	const splits = 8
	return a, refineAlignment(ctx, min(n-1, 1)*splits, opt, func(int) { a.RejoinRandom(rng) })
}

func alignByAnnealing(ctx context.Context, library *msa.Library, n int, opt AlignOptions) (*msa.Alignment, error) {
	gapFactor := 1.0
	if opt.GapFactor != nil {
		gapFactor = *opt.GapFactor
	}
	opt.Progress(Step{Stage: "annealing"})
	a, err := library.Anneal(ctx, float32(gapFactor))
	if err != nil {
		return nil, err
	}
	return a, refineAlignment(ctx, n, opt, func(x int) { a.Rejoin([]int32{int32(x)}) })
}

// refineAlignment does each of the steps in every round.
func refineAlignment(ctx context.Context, steps int, opt AlignOptions, do func(step int)) error {
	rounds := cmp.Or(opt.Refine, 3)
	for round := range rounds {
		for step := range steps {
			opt.Progress(Step{"refining", round*steps + step, rounds * steps})
			if err := ctx.Err(); err != nil {
				return err
			}
			do(step)
		}
	}
	return nil
}
