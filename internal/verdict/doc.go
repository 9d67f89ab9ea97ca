// Package verdict decides whether a wait is stuck, and for what reason: what is certain, a run's limit,
// the wait's age, and what a History of samples shows. It makes no sentences.
package verdict
