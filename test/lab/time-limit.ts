import { jest } from "@jest/globals";

// A last resort. Every command and wait of the lab has a limit of its own, whose error says more.
jest.setTimeout(900_000);
