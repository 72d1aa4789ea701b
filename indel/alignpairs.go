package indel

import (
	"context"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/internal/msa"
	"github.com/ramus-phylo/ramus/internal/paircrf"
	"github.com/ramus-phylo/ramus/internal/parallel"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
)

// compare finds the likely matches of the pairs. It also returns the model that
// it used, unless that was the tuned protein weights.
func (in *alignInput) compare(ctx context.Context, pairs []msa.Pair, opt AlignOptions) (*msa.Library, tkf.Simulator, error) {
	alphabet, sequences, model := in.alphabet, in.distinct, opt.Model
	if model == nil {
		alphabet, sequences = in.translated()
	}
	var err error
	switch {
	case model != nil:
	case !alphabet.Equal(seq.Protein):
		opt.Progress(Step{Stage: "fitting the model"})
		model, err = fitAlignModel(ctx, alphabet, sequences, opt.Threads)
	case opt.Method == AlignFSA:
		model, err = tkf.New(ctmc.LG(), tkf.Rates{Lambda: 0.0297, Mu: 0.0303, R: 0.651})
	}
	if err != nil {
		return nil, nil, err
	}

	var match msa.Matcher
	workers := parallel.Workers(opt.Threads, len(pairs))
	switch uniform, ok := model.(uniformModel); {
	case model == nil:
		match = proteinMatcher(ctx, sequences, workers)
	case ok && opt.Method == AlignAccurate:
		match, err = longGapMatcher(ctx, uniform, sequences, workers)
	default:
		match, err = processMatcher(model, sequences, workers)
	}
	if err != nil {
		return nil, nil, err
	}

	lengths := make([]int, len(sequences))
	for x, s := range sequences {
		lengths[x] = len(s)
	}
	var mu sync.Mutex
	step := Step{Stage: "comparing pairs", Total: len(pairs)}
	library, err := msa.NewLibrary(ctx, lengths, pairs, matchBudget, opt.Threads, func(worker int, dst []msa.Match, x, y int) ([]msa.Match, error) {
		dst, err := match(worker, dst, x, y)
		if err != nil {
			return nil, fmt.Errorf("indel: comparing %q with %q: %w", in.names[x], in.names[y], err)
		}
		mu.Lock()
		defer mu.Unlock()
		step.Done++
		opt.Progress(step)
		return dst, nil
	})
	return library, model, err
}

// processMatcher takes the posteriors of a model at each pair's time after one EM
// step from 1. Going on to the likeliest time would align worse: for distant pairs
// it is so long that no match stands out.
func processMatcher(model tkf.Simulator, sequences [][]seq.Symbol, workers int) (msa.Matcher, error) {
	process, err := asProcess(model)
	if err != nil {
		return nil, err
	}
	scorers := make([]tkf.Scorer, workers)
	for k := range scorers {
		scorers[k] = process.NewScorer()
	}
	return func(worker int, dst []msa.Match, x, y int) ([]msa.Match, error) {
		pair := tkf.Pair{X: sequences[x], Y: sequences[y], Time: 1}
		t, err := scorers[worker].StepTime(pair)
		if err != nil {
			return nil, err
		}
		pair.Time = min(max(t, 1e-4), 10)
		posteriors, err := scorers[worker].Posteriors(pair, msa.Least)
		for _, p := range slices.Backward(posteriors) {
			dst = append(dst, msa.Match{I: int32(p.I), J: int32(p.J), Prob: float32(p.Prob)})
		}
		return dst, err
	}, nil
}

// longGapMatcher adds long gaps and overhangs to a model's pair HMM. It aligns a
// pair at a middling time, and again at the one that best explains the matches.
func longGapMatcher(ctx context.Context, model uniformModel, sequences [][]seq.Symbol, workers int) (msa.Matcher, error) {
	letters := newPairLetters(model.Alphabet(), sequences)
	var byTime [13]*paircrf.Weights
	var logOdds [len(byTime)][]float32
	// A match carries about a bit at the middling time: 0.4 substitutions a site for
	// DNA, and 1.35 for a larger alphabet.
	middling := 7
	if model.Alphabet().Size() > seq.DNA.Size() {
		middling = 10
	}
	for k := range byTime {
		var err error
		if byTime[k], err = letters.longGapWeights(model, 0.4*math.Pow(1.5, float64(k-7))/model.Sites().MeanRate()); err != nil {
			return nil, err
		}
		for _, odds := range byTime[k].Odds {
			logOdds[k] = append(logOdds[k], float32(math.Log(float64(odds))))
		}
	}
	spaces := make([]paircrf.Workspace, workers)
	return func(worker int, dst []msa.Match, x, y int) ([]msa.Match, error) {
		first, second := &letters.sequences[x], &letters.sequences[y]
		anchors := paircrf.Anchors(first, second, model.Alphabet().Size())
		matches, err := spaces[worker].Posteriors(ctx, dst, byTime[middling], first, second, anchors, msa.Least)
		if err != nil {
			return nil, err
		}
		best, top := middling, math.Inf(-1)
		for k, w := range byTime {
			sum := 0.0
			for _, m := range matches[len(dst):] {
				sum += float64(m.Prob * logOdds[k][int(first.Letters[m.I])*w.Letters+int(second.Letters[m.J])])
			}
			if sum > top {
				best, top = k, sum
			}
		}
		if best == middling {
			return matches, nil
		}
		return spaces[worker].Posteriors(ctx, matches[:len(dst)], byTime[best], first, second, anchors, msa.Least)
	}, nil
}

// pairLetters numbers the states of an alphabet, and after them the ambiguity
// codes that some sequences hold.
type pairLetters struct {
	states    []uint64 // that each letter allows
	sequences []paircrf.Sequence
}

func newPairLetters(a *seq.Alphabet, sequences [][]seq.Symbol) pairLetters {
	p := pairLetters{sequences: make([]paircrf.Sequence, len(sequences))}
	letterOf := slices.Repeat([]int32{-1}, a.NumSymbols())
	letter := func(s seq.Symbol) int32 {
		if letterOf[s] < 0 {
			letterOf[s], p.states = int32(len(p.states)), append(p.states, a.States(s))
		}
		return letterOf[s]
	}
	for s := range seq.Symbol(a.Size()) {
		letter(s)
	}
	for x, symbols := range sequences {
		letters := make([]int32, len(symbols))
		for i, s := range symbols {
			letters[i] = letter(s)
		}
		p.sequences[x].Letters = letters
	}
	return p
}

// weights gives each pair of letters the mean odds of their states. The overhangs
// suit whole proteins and genes, and the gaps are left for the caller.
func (p pairLetters) weights(freqs []float64, odds func(a, b int) float64) *paircrf.Weights {
	w := &paircrf.Weights{Letters: len(p.states), Overhangs: [2]paircrf.Gap{{Open: 0.02, Extend: 0.5}, {Open: 0.01, Extend: 0.98}}}
	for _, x := range p.states {
		for _, y := range p.states {
			var sum, mass float64
			for as := x; as != 0; as &= as - 1 {
				for bs := y; bs != 0; bs &= bs - 1 {
					a, b := bits.TrailingZeros64(as), bits.TrailingZeros64(bs)
					if freq := freqs[a] * freqs[b]; freq > 0 {
						sum, mass = sum+freq*odds(a, b), mass+freq
					}
				}
			}
			mean := 1.0 // for a letter that the model has never seen
			if mass > 0 {
				mean = min(max(sum/mass, 1.0/paircrf.MaxOdds), paircrf.MaxOdds)
			}
			w.Odds = append(w.Odds, float32(mean))
		}
	}
	return w
}

// longGapWeights returns the pair HMM at time t, with insertions and deletions
// made alike, and with a second kind of gap whose mean length is 10.
func (p pairLetters) longGapWeights(model uniformModel, t float64) (*paircrf.Weights, error) {
	branch, err := model.Rates().At(t)
	if err != nil {
		return nil, err
	}
	hmm, err := branch.PairHMM()
	if err != nil {
		return nil, err
	}
	const m, i, d = tkf.Match, tkf.Insert, tkf.Delete
	sites := model.Sites()
	long, stay := -0.01*math.Expm1(-t*sites.MeanRate()), max(hmm[m][m], 0.1)
	freqs, joint := pairFreqs(sites, t)
	w := p.weights(freqs, func(a, b int) float64 {
		return (1 - 2*long) * stay * joint[a*len(freqs)+b] / (freqs[a] * freqs[b])
	})
	w.Gaps[0] = paircrf.Gap{
		Open:   max(math.Sqrt(hmm[m][i]*hmm[i][m]*hmm[m][d]*hmm[d][m])/stay, 1e-6),
		Extend: max(math.Sqrt(hmm[i][i]*hmm[d][d]), 1e-3),
	}
	w.Gaps[1] = paircrf.Gap{Open: 0.1 * long / stay, Extend: 0.9}
	return w, nil
}
