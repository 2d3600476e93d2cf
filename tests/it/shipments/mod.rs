//! Several pallets that are sent, changed and removed together.

mod children;
mod moves;
mod setbacks;
