package em

import (
	"context"
	"io"

	"github.com/ramus-phylo/ramus/tkf"
)

// A Learner supplies the two steps of EM for models of type M, data items of
// type D and statistics of type S. That is all that [Fit] needs, and if S is a
// [Tally], all that package svi needs. A Learner may also be a [Penalizer],
// [Accelerator], [Settler], [Differentiator], [Storer] or [Describer].
type Learner[M, D, S any] interface {
	// Expect returns the expected statistics of the data under m, and their
	// log-likelihood. State that belongs to one item, such as a pair's time,
	// lives in data: Expect may improve it after taking the likelihood.
	Expect(ctx context.Context, m M, data []D) (stats S, logLikelihood float64, err error)

	// Maximize returns a model that explains stats at least as well as m
	// does. It must not change m.
	Maximize(ctx context.Context, m M, stats S) (M, error)
}

// Penalizer is implemented by a [Learner] whose Maximize includes a prior.
type Penalizer[M any] interface {
	// LogPrior returns the log density of m, up to a constant.
	LogPrior(m M) float64
}

// Accelerator is implemented by a [Learner] that can write its parameters as
// a vector, which lets [Fit] extrapolate them.
type Accelerator[M, D any] interface {
	// Pack returns the parameters of m, and any state that Expect keeps in
	// data, on an unbounded scale: logarithms for rates and weights.
	// An entry may be -Inf for a parameter that stays zero.
	Pack(m M, data []D) []float64

	// Unpack is the inverse of Pack. It takes whatever Pack leaves out from
	// like, clips values to their bounds, and writes item state into data.
	// An error means only that x is no valid model.
	Unpack(x []float64, like M, data []D) (M, error)
}

// Settler is implemented by a [Learner] whose items have state that takes many
// E-steps to settle. Minibatch methods, which may meet an item only once, then
// call Settle in place of Expect.
type Settler[M, D any] interface {
	// Settle is like Expect, but first brings the state of each item to within
	// a relative tol of its best under m.
	Settle(ctx context.Context, m M, data []D, tol float64) (stats Tally, logLikelihood float64, err error)
}

// Differentiator is implemented by a [Learner] that gradient methods can train.
type Differentiator[M any] interface {
	// Gradient returns the derivatives of log-likelihood plus log prior along
	// each direction of Move, given the statistics expected under m. With no
	// statistics it is the gradient of the log prior.
	Gradient(m M, stats Tally) ([]float64, error)

	// Move returns m with its free parameters shifted by dx, on an unbounded
	// scale on which 1 is a large change. Two moves must equal one by their sum.
	// An error means only that there is no such model.
	Move(m M, dx []float64) (M, error)
}

// Storer is implemented by a [Learner] whose runs can be saved and resumed.
type Storer[M, D any] interface {
	// Settings returns, by name, the choices that a resumed run must share.
	Settings() map[string]string

	// WriteModel writes m so that ReadModel restores it exactly.
	WriteModel(w io.Writer, m M) error
	ReadModel(r io.Reader) (M, error)

	// AppendItem appends the part of an item that training leaves alone, by
	// which other data are told apart.
	AppendItem(b []byte, item *D) []byte
	// AppendState appends the part that Expect changes, and SetState puts it
	// back. An item that is sampled counts its random generator as state.
	AppendState(b []byte, item *D) []byte
	SetState(item *D, state []byte) error
}

// Describer is implemented by a [Learner] that shows its models to the
// diagnostics of package svi.
type Describer[M any] interface {
	// Describe must give the same names and shapes for all models of a run.
	Describe(m M) Description
}

// PairLearner is a [Learner] of a TKF model from unaligned pairs. The state of
// a pair is its Time, and a Time of 0 is not known yet.
type PairLearner[M any] interface {
	Learner[M, tkf.Pair, Tally]
	Penalizer[M]
	Accelerator[M, tkf.Pair]
	Settler[M, tkf.Pair]
	Differentiator[M]
	Storer[M, tkf.Pair]
	Describer[M]
}

// Description lists the parts of a model that are worth watching.
type Description struct {
	Parameters    []Parameter
	Distributions []Distribution
	Mixtures      []Components
}

// Parameter is a number that a user would report, such as a rate.
type Parameter struct {
	Name    string
	Value   float64
	Meaning string // a few words for a report
}

// Distribution is a table whose rows are probabilities that add up to 1.
type Distribution struct {
	Name string
	Rows [][]float64
}

// Components are the parts of a mixture.
type Components struct {
	Name    string    // of one part, such as "domain"
	Weights []float64 // they add up to 1
	Draws   float64   // how often one item chooses among the parts, on average
	// Profiles has for each part a distribution over what it generates, which
	// tells it from the others whatever its label.
	Profiles [][]float64
}
