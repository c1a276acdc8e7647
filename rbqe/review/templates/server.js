async function ask(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("rbqe review has stopped. Start it again, and open the address that it prints.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

export function address(path, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== null));
  return given.size ? `${path}?${given}` : path;
}

export const get = (path, query) => ask(address(path, query));

export const post = (path, body) =>
  ask(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
