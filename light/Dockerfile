# The service, on the light install. Build it in the repository's root: docker build -f light/Dockerfile -t rbqe .
FROM python:3.11-slim
WORKDIR /app
COPY LICENSE source/LICENSE
COPY light source/light
COPY rbqe source/rbqe
RUN python -m venv runtime && runtime/bin/pip install --quiet --no-cache-dir source/light && rm -r source
USER 65534
ENV RBQE_CACHE_DIR=/tmp/rbqe
EXPOSE 8000
ENTRYPOINT ["runtime/bin/rbqe", "serve", "--host", "0.0.0.0"]
CMD ["/bundle"]
