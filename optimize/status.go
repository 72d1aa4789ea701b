package optimize

import "strconv"

// Status names the rule that ended a search, or one of its line searches.
type Status int

const (
	// Running means that no rule has applied.
	Running Status = iota

	// Gradient is convergence: no element of the gradient exceeds Tol.
	Gradient
	// NullStep is convergence: even steepest descent finds no lower point
	// within floating-point precision.
	NullStep
	// SmallStep is convergence: a step shorter than StepTol left the gradient
	// as it was.
	SmallStep
	// Slope is convergence: over the last SlopeWindow values, f fell by less
	// than SlopeTol·|f| per iteration.
	Slope

	// MaxIter means that the iterations ran out.
	MaxIter
	// Canceled means that the context ended.
	Canceled
	// BadStart means that the search could not begin; see [ErrBadStart].
	BadStart

	// Wolfe is a line search's success: the strong Wolfe conditions hold.
	Wolfe
	// Collapsed is a line search's success: its interval shrank to nothing.
	Collapsed
	// Flat is a line search's success: f is level around the best step.
	Flat

	// NoFiniteStep is a line search's failure: f is not finite at any step.
	// Like the three below, it ends the whole search only if it happens along
	// the steepest descent.
	NoFiniteStep
	// BadGradient is a line search's failure: f is finite and its gradient is not.
	BadGradient
	// Hole is a line search's failure: f is not finite between two points
	// where it is.
	Hole
	// Budget is a line search's failure: its evaluations ran out.
	Budget
)

var statusNames = [...]string{
	"Running", "Gradient", "NullStep", "SmallStep", "Slope", "MaxIter", "Canceled", "BadStart",
	"Wolfe", "Collapsed", "Flat", "NoFiniteStep", "BadGradient", "Hole", "Budget",
}

// String returns the name of the constant.
func (s Status) String() string {
	if s < 0 || int(s) >= len(statusNames) {
		return "Status(" + strconv.Itoa(int(s)) + ")"
	}
	return statusNames[s]
}

func (s Status) converged() bool { return Gradient <= s && s <= Slope }

func (s Status) searchFailed() bool { return s >= NoFiniteStep }
